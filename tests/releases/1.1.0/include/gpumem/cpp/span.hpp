/** @file
 *  A pointer with a count: for kernels, and for naming host memory in a copy. */
#ifndef GPUMEM_CPP_SPAN_HPP
#define GPUMEM_CPP_SPAN_HPP

#include <cstddef>
#include <initializer_list>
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
using element_of =
    typename std::remove_pointer<decltype(detail::data_of(std::declval<Range&>()))>::type;

// What is written to a temporary owner is lost.
template <class Range, class T>
struct keeps_writes
    : std::integral_constant<bool, std::is_const<T>::value ||
                                       std::is_lvalue_reference<Range>::value ||
                                       std::is_trivially_destructible<Range>::value> {};

// Comparing arrays lets const be added, and refuses a derived type, whose stride may differ.
template <class Range, class T>
using if_range_of = enable_if_t<std::is_convertible<element_of<Range> (*)[], T (*)[]>::value &&
                                    keeps_writes<Range, T>::value,
                                decltype(detail::size_of(std::declval<Range&>()))>;

// A part of an Eigen matrix has data() and size() too, even where its elements lie apart.
template <class Range>
constexpr auto has_gaps(Range& range, int /*preferred*/) -> decltype(range.outerStride(), true) {
  return range.size() != 0 && ((range.innerSize() > 1 && range.innerStride() != 1) ||
                               (range.outerSize() > 1 && range.outerStride() != range.innerSize()));
}

template <class Range>
constexpr bool has_gaps(Range& /*range*/, long /*otherwise*/) {
  return false;
}

template <class Range>
GPUMEM_CONSTEXPR17 std::size_t adjacent_elements(Range& range) {
  if (detail::has_gaps(range, 0)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "gpumem: the range has gaps between its elements; copy it first");
  }
  return static_cast<std::size_t>(detail::size_of(range));
}

template <class Range, class = void>
struct is_on_device : std::false_type {};

template <class Range>
struct is_on_device<Range, enable_if_t<decay_t<Range>::kind == memory_kind::device>>
    : std::true_type {};

}  // namespace detail

/** A run of elements that somebody else owns, in any memory. Pass it to a kernel by value. */
template <class T>
class span {
 public:
  using value_type = detail::remove_cv_t<T>; /**< The element type. */

  /** An empty span. */
  constexpr span() noexcept = default;

  /** The `count` elements at `first`. */
  GPUMEM_HOST_DEVICE constexpr span(T* first, std::size_t count) noexcept
      : data_(first), size_(count) {}

  /** Adds `const`. */
  template <class U, detail::enable_if_t<std::is_same<const U, T>::value, int> = 0>
  GPUMEM_HOST_DEVICE constexpr span(span<U> other) noexcept : span(other.data(), other.size()) {}

  /** All of an array, or of anything whose `data()` points to `size()` adjacent elements. Throws
   *  for an Eigen view with gaps. Elements that can be written cannot be a temporary owner's. */
  template <class Range, detail::if_range_of<Range, T> = 0,
            detail::enable_if_t<!std::is_base_of<span<value_type>, detail::decay_t<Range>>::value &&
                                    !std::is_base_of<span, detail::decay_t<Range>>::value,
                                int> = 0>
  constexpr span(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): excluded above.
      : span(detail::data_of(range), detail::adjacent_elements(range)) {}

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
    if (offset > size_ || count > size_ - offset) {
#ifdef __CUDA_ARCH__
      __trap();
#else
      detail::fail(GPUMEM_ERROR_INVALID_ARGUMENT,
                   "gpumem: slice: %zu elements at offset %zu overrun a range of %zu", count,
                   offset, size_);
#endif
    }
    return {data_ + offset, count};
  }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

#if GPUMEM_HAS_CPP17
/** Takes the element type from the range. */
template <class Range>
span(Range&&) -> span<detail::element_of<Range>>;
#endif

/** The parameter type for the host side of a copy. Pass a `std::vector`, an array, a span, a pinned
 *  or managed buffer, or `{pointer, count}`. A device buffer does not compile. */
template <class T>
class host_range : public span<T> {
 public:
  /** The `count` elements at `first`. */
  template <class U, detail::enable_if_t<std::is_convertible<U (*)[], T (*)[]>::value, int> = 0>
  constexpr host_range(U* first, std::size_t count) noexcept : span<T>(first, count) {}

  /** All of `range`. */
  template <class Range, detail::if_range_of<Range, T> = 0,
            detail::enable_if_t<!detail::is_on_device<Range>::value, int> = 0>
  constexpr host_range(
      Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): a copy too.
      : span<T>(detail::data_of(range), detail::adjacent_elements(range)) {}

  /** A source written out in braces. */
  template <class U = T, detail::enable_if_t<std::is_const<U>::value, int> = 0>
  constexpr host_range(std::initializer_list<detail::remove_cv_t<T>> list) noexcept
      : span<T>(list.begin(), list.size()) {}
};

}  // namespace gpumem

#undef GPUMEM_HOST_DEVICE

#endif
