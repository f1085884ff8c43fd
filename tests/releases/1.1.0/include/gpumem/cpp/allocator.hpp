/** @file
 *  Standard allocators for pinned and managed memory. */
#ifndef GPUMEM_CPP_ALLOCATOR_HPP
#define GPUMEM_CPP_ALLOCATOR_HPP

#include <cstddef>

#include "pointer.hpp"

namespace gpumem {

/** Puts a standard container into pinned or managed memory, which is safe on any stream. The
 *  container runs constructors and destructors as usual, so `T` may be any type. */
template <class T, memory_kind Kind>
class allocator {
  static_assert(Kind != memory_kind::device,
                "a standard container touches its elements on the host; use gpumem::vector");

 public:
  using value_type = T; /**< The element type. */

  /** The same allocator for another type. */
  template <class U>
  struct rebind {
    using other = allocator<U, Kind>; /**< That allocator. */
  };

  /** It has no state. */
  constexpr allocator() noexcept = default;

  /** Converts from the allocator of another type. */
  template <class U>
  constexpr allocator(const allocator<U, Kind>& /*other*/) noexcept {}

  /** Room for `count` elements. */
  GPUMEM_NODISCARD T* allocate(std::size_t count) {
    return reinterpret_cast<T*>(detail::allocate<detail::raw_value<T>>(Kind, count, {}));
  }

  /** Frees without waiting. */
  void deallocate(T* ptr, std::size_t /*count*/) noexcept { deleter{}(ptr); }

  /** Any two can free each other's memory. */
  template <class U>
  constexpr bool operator==(const allocator<U, Kind>& /*other*/) const noexcept {
    return true;
  }

  /** No two differ. */
  template <class U>
  constexpr bool operator!=(const allocator<U, Kind>& /*other*/) const noexcept {
    return false;
  }
};

/** For `std::vector<T, gpumem::pinned_allocator<T>>` and other containers. */
template <class T>
using pinned_allocator = allocator<T, memory_kind::pinned>;

/** For `std::vector<T, gpumem::managed_allocator<T>>` and other containers. */
template <class T>
using managed_allocator = allocator<T, memory_kind::managed>;

}  // namespace gpumem

#endif
