/** @file
 *  A pointer with a count: for kernels, and for naming host memory in a copy. */
#ifndef GPUMEM_CPP_SPAN_HPP
#define GPUMEM_CPP_SPAN_HPP

#include <cstddef>
#include <initializer_list>
#include <string>  // The lightest header that is sure to declare std::data and std::size.
#include <type_traits>
#include <utility>

#include "element.hpp"

/** @cond */
#ifdef __CUDACC__
#define GPUMEM_HOST_DEVICE __host__ __device__
#else
#define GPUMEM_HOST_DEVICE
#endif
/** @endcond */

namespace gpumem {
namespace detail {

template <class Range>
using element_of = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

// What is written to a temporary owner is lost.
template <class Range, class T>
inline constexpr bool keeps_writes = std::is_const_v<T> || std::is_lvalue_reference_v<Range> ||
                                     std::is_trivially_destructible_v<Range>;

// Comparing arrays lets const be added, and refuses a derived type, whose stride may differ.
template <class Range, class T>
using if_range_of = std::enable_if_t<std::is_convertible_v<element_of<Range> (*)[], T (*)[]> &&
                                         keeps_writes<Range, T>,
                                     decltype(std::size(std::declval<Range&>()))>;

template <class Range, class = void>
inline constexpr bool has_strides = false;

template <class Range>
inline constexpr bool
    has_strides<Range, std::void_t<decltype(std::declval<Range&>().outerStride())>> = true;

// A part of an Eigen matrix has data() and size() too, even where its elements lie apart.
template <class Range>
constexpr std::size_t adjacent_elements(Range& range) {
  if constexpr (has_strides<Range>) {
    const bool has_gaps = (range.innerSize() > 1 && range.innerStride() != 1) ||
                          (range.outerSize() > 1 && range.outerStride() != range.innerSize());
    if (has_gaps && range.size() != 0) {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT,
           "gpumem: the range has gaps between its elements; copy it first");
    }
  }
  return static_cast<std::size_t>(std::size(range));
}

template <class Range, class = void>
struct is_on_device : std::false_type {};

template <class Range>
struct is_on_device<Range, std::enable_if_t<std::decay_t<Range>::kind == memory_kind::device>>
    : std::true_type {};

}  // namespace detail

/** A run of elements that somebody else owns, in any memory. Pass it to a kernel by value. */
template <class T>
class span {
 public:
  using value_type = std::remove_cv_t<T>; /**< The element type. */

  /** An empty span. */
  constexpr span() noexcept = default;

  /** The `count` elements at `first`. */
  GPUMEM_HOST_DEVICE constexpr span(T* first, std::size_t count) noexcept
      : data_(first), size_(count) {}

  /** Adds `const`. */
  template <class U, std::enable_if_t<std::is_same_v<const U, T>, int> = 0>
  GPUMEM_HOST_DEVICE constexpr span(span<U> other) noexcept : span(other.data(), other.size()) {}

  /** All of an array, or of anything whose `data()` points to `size()` adjacent elements. Throws
   *  for an Eigen view with gaps. Elements that can be written cannot be a temporary owner's. */
  template <class Range, detail::if_range_of<Range, T> = 0,
            std::enable_if_t<!std::is_base_of_v<span<value_type>, std::decay_t<Range>> &&
                                 !std::is_base_of_v<span, std::decay_t<Range>>,
                             int> = 0>
  constexpr span(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): excluded above.
      : span(std::data(range), detail::adjacent_elements(range)) {}

  /** The first element's address. */
  GPUMEM_HOST_DEVICE constexpr T* data() const noexcept { return data_; }
  /** The number of elements. */
  GPUMEM_HOST_DEVICE constexpr std::size_t size() const noexcept { return size_; }
  /** The number of bytes. */
  GPUMEM_HOST_DEVICE constexpr std::size_t size_bytes() const noexcept { return size_ * sizeof(T); }
  /** Whether there are no elements. */
  GPUMEM_HOST_DEVICE constexpr bool empty() const noexcept { return size_ == 0; }
  /** The start, for a loop. */
  GPUMEM_HOST_DEVICE constexpr T* begin() const noexcept { return data_; }
  /** The end, for a loop. */
  GPUMEM_HOST_DEVICE constexpr T* end() const noexcept { return data_ + size_; }
  /** Element `index`, unchecked. */
  GPUMEM_HOST_DEVICE constexpr T& operator[](std::size_t index) const { return data_[index]; }

  /** The `count` elements from `offset` on. If they are not all there, throws on the host and traps
   *  in a kernel. */
  GPUMEM_HOST_DEVICE span slice(std::size_t offset, std::size_t count) const {
#ifdef __CUDA_ARCH__
    if (offset > size_ || count > size_ - offset) __trap();
#else
    detail::require_within(offset, count, size_);
#endif
    return {data_ + offset, count};
  }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

/** Takes the element type from the range. */
template <class Range>
span(Range&&) -> span<detail::element_of<Range>>;

/** The parameter type for the host side of a copy. Pass a `std::vector`, an array, a span, a pinned
 *  or managed buffer, or `{pointer, count}`. A device buffer does not compile. */
template <class T>
class host_range : public span<T> {
 public:
  /** The `count` elements at `first`. */
  template <class U, std::enable_if_t<std::is_convertible_v<U (*)[], T (*)[]>, int> = 0>
  constexpr host_range(U* first, std::size_t count) noexcept : span<T>(first, count) {}

  /** All of `range`. */
  template <class Range, detail::if_range_of<Range, T> = 0,
            std::enable_if_t<!detail::is_on_device<Range>::value, int> = 0>
  constexpr host_range(
      Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): a copy too.
      : span<T>(std::data(range), detail::adjacent_elements(range)) {}

  /** A source written out in braces. */
  template <class U = T, std::enable_if_t<std::is_const_v<U>, int> = 0>
  constexpr host_range(std::initializer_list<std::remove_cv_t<T>> list) noexcept
      : span<T>(list.begin(), list.size()) {}
};

}  // namespace gpumem

#undef GPUMEM_HOST_DEVICE

#endif
