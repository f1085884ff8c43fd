/** @file
 *  Which types may live in gpumem's memory, and where they can live. */
#ifndef GPUMEM_CPP_ELEMENT_HPP
#define GPUMEM_CPP_ELEMENT_HPP

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>

#include "error.hpp"

namespace gpumem {

/** Where an owner keeps its elements. */
enum class memory_kind : gpumem_kind_t {
  device = GPUMEM_KIND_DEVICE,  /**< On the device; the host cannot touch it. */
  pinned = GPUMEM_KIND_PINNED,  /**< On the host, page-locked; kernels can reach it too. */
  managed = GPUMEM_KIND_MANAGED /**< Valid on both; the driver moves its pages. */
};

/** Whether a `T` may be moved as plain bytes, with no constructor or destructor run.
 *
 *  True for a type that is trivially copyable, or standard-layout and trivially destructible. The
 *  second half admits Eigen's fixed-size types and `std::pair`. Specialise it to overrule either
 *  way:
 *
 *      template <> struct gpumem::is_element<my_type> : std::true_type {}; */
template <class T>
struct is_element : std::integral_constant<bool, std::is_trivially_copyable<T>::value ||
                                                     (std::is_standard_layout<T>::value &&
                                                      std::is_trivially_destructible<T>::value)> {};

namespace detail {

constexpr std::size_t block_alignment = 256;

// Keeps a parameter from deciding a template argument.
template <class T>
using not_deduced = typename std::enable_if<true, T>::type;

inline std::size_t checked_product(std::size_t count, std::size_t bytes_each) {
  if (bytes_each != 0 && count > SIZE_MAX / bytes_each) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "gpumem: %zu times %zu bytes overflows a size", count,
         bytes_each);
  }
  return count * bytes_each;
}

inline std::size_t checked_sum(std::size_t first, std::size_t second) {
  if (second > SIZE_MAX - first) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "gpumem: %zu plus %zu overflows a size", first, second);
  }
  return first + second;
}

// Every count becomes bytes here, which makes it the one place to refuse a type. Class bodies stay
// free of the check, so that an owner of an incomplete type can be a member.
template <class T>
std::size_t bytes_of(std::size_t count) {
  static_assert(is_element<remove_cv_t<T>>::value,
                "gpumem moves elements as plain bytes, so the type must be trivially copyable, or "
                "standard-layout and trivially destructible; specialise gpumem::is_element to "
                "overrule this");
  return checked_product(count, sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may point.
}

// A T as plain bytes, so that T needs no constructor.
template <class T>
class raw_value {
 public:
  raw_value() = default;
  explicit raw_value(const T& original) noexcept {
    std::memcpy(bytes_, std::addressof(original), sizeof bytes_);
  }

  T* address() noexcept { return reinterpret_cast<T*>(bytes_); }
#if GPUMEM_HAS_CPP17
  T value() noexcept { return *std::launder(address()); }
#else
  T value() noexcept { return *address(); }
#endif

 private:
  alignas(T) unsigned char bytes_[sizeof(T)];  // NOLINT(bugprone-sizeof-expression): as above.
};

// A copy of `value` that has been read when a queued upload returns; the caller's own might be
// pinned. A large one would overflow the stack.
template <class T, bool IsLarge = (sizeof(raw_value<T>) > 4096)>
struct pageable_value : raw_value<T> {
  explicit pageable_value(const T& value) noexcept : raw_value<T>(value) {}
};

// Only copies of bytes read it, so it need not be aligned.
template <class T>
class pageable_value<T, true> {
 public:
  explicit pageable_value(const T& value) : bytes_(new unsigned char[sizeof value]) {
    std::memcpy(bytes_.get(), std::addressof(value), sizeof value);
  }
  T* address() noexcept { return reinterpret_cast<T*>(bytes_.get()); }

 private:
  std::unique_ptr<unsigned char[]> bytes_;
};

}  // namespace detail
}  // namespace gpumem

#endif
