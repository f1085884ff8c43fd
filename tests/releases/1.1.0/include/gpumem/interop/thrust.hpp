/** @file
 *  Thrust's vectors and temporary storage in gpumem's memory. */
#ifndef GPUMEM_INTEROP_THRUST_HPP
#define GPUMEM_INTEROP_THRUST_HPP

#include <thrust/device_ptr.h>
#include <thrust/device_reference.h>
#include <thrust/system/cuda/execution_policy.h>

#include <cstddef>

#include "../cpp/pointer.hpp"

namespace gpumem {

/** For `thrust::device_vector<T, gpumem::thrust_allocator<T>>`. Its memory is safe on any stream,
 *  as that of Thrust's own allocator is, but freeing it does not wait. */
template <class T>
class thrust_allocator {
 public:
  using value_type = T;                                      /**< The element type. */
  using pointer = thrust::device_ptr<T>;                     /**< Tells Thrust where they are. */
  using const_pointer = thrust::device_ptr<const T>;         /**< The same, read-only. */
  using reference = thrust::device_reference<T>;             /**< An element, from the host. */
  using const_reference = thrust::device_reference<const T>; /**< The same, read-only. */

  /** It has no state. */
  thrust_allocator() = default;

  /** Converts from the allocator of another type. */
  template <class U>
  __host__ __device__ thrust_allocator(const thrust_allocator<U>& /*other*/) noexcept {}

  /** Room for `count` elements on the current device. */
  [[nodiscard]] pointer allocate(std::size_t count) {
    auto* room = detail::allocate<detail::raw_value<T>>(memory_kind::device, count, {});
    return pointer(reinterpret_cast<T*>(room));
  }

  /** Frees without waiting. */
  void deallocate(pointer ptr, std::size_t /*count*/) noexcept { deleter{}(ptr.get()); }

  /** Any two can free each other's memory. */
  template <class U>
  __host__ __device__ bool operator==(const thrust_allocator<U>& /*other*/) const noexcept {
    return true;
  }

  /** No two differ. */
  template <class U>
  __host__ __device__ bool operator!=(const thrust_allocator<U>& /*other*/) const noexcept {
    return false;
  }
};

namespace detail {

// Not for vectors: Thrust fills those on its default stream, for which these blocks are not ready.
struct thrust_scratch {
  using value_type = char;

  char* allocate(std::size_t bytes) const {
    return detail::allocate<char>(memory_kind::device, bytes, stream);
  }
  void deallocate(char* ptr, std::size_t /*bytes*/) const noexcept { deleter{}(ptr); }

  gpumem_stream_t stream;
};

}  // namespace detail

/** An execution policy that runs an algorithm on `on`, by default the legacy stream, with temporary
 *  storage in that stream's order. `base` is `thrust::cuda::par` or `thrust::cuda::par_nosync`. */
template <class Policy = decltype(thrust::cuda::par)>
auto thrust_policy(stream_view on = {}, const Policy& base = thrust::cuda::par) {
  // Under --default-stream=per-thread, Thrust would take NULL for another stream than gpumem does.
  const gpumem_stream_t named = on.get() ? on.get() : cudaStreamLegacy;
  return base(detail::thrust_scratch{named}).on(named);
}

}  // namespace gpumem

#endif
