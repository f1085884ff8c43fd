/** @file
 *  A `cuda::mr` memory resource for CCCL 3.0 and later. */
#ifndef GPUMEM_INTEROP_MEMORY_RESOURCE_HPP
#define GPUMEM_INTEROP_MEMORY_RESOURCE_HPP

#include <cstddef>
#include <cuda/memory_resource>
#include <cuda/version>

#include "../cpp/pointer.hpp"

#if CCCL_VERSION < 3001000 && !defined(LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
#error "this CCCL has cuda::mr only with -DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE"
#endif

namespace gpumem {

/** Device memory as a `cuda::mr` resource. It has no state. An `alignment` is a power of two up to
 *  2 MiB. Allocation throws gpumem::error; freeing never throws or waits. */
class memory_resource {
 public:
  /** Memory that is ready for work on `stream`. */
  [[nodiscard]] void* allocate(cuda::stream_ref stream, std::size_t bytes,
                               std::size_t alignment = detail::block_alignment) {
    return take(bytes, alignment, stream.get());
  }

  /** Frees memory after the work queued so far on `stream`, and on the one it was allocated on. */
  void deallocate(cuda::stream_ref stream, void* ptr, std::size_t /*bytes*/,
                  std::size_t /*alignment*/ = detail::block_alignment) noexcept {
    try {
      delete_object(ptr, stream.get());
    } catch (...) {
      // CCCL frees in destructors, which have nobody to report to.
    }
  }

  /** Memory on the current device that is ready for any stream. */
  [[nodiscard]] void* allocate_sync(std::size_t bytes,
                                    std::size_t alignment = detail::block_alignment) {
    return take(bytes, alignment, {});
  }

  /** Frees memory from allocate_sync() after the work queued so far on all streams. */
  void deallocate_sync(void* ptr, std::size_t /*bytes*/,
                       std::size_t /*alignment*/ = detail::block_alignment) noexcept {
    deleter{}(ptr);
  }

#if CCCL_VERSION < 3001000
  /** CCCL 3.0's name for allocate() on a stream. */
  [[nodiscard]] void* allocate_async(std::size_t bytes, std::size_t alignment,
                                     cuda::stream_ref stream) {
    return allocate(stream, bytes, alignment);
  }

  /** CCCL 3.0's name for deallocate() on a stream. */
  void deallocate_async(void* ptr, std::size_t bytes, std::size_t alignment,
                        cuda::stream_ref stream) noexcept {
    deallocate(stream, ptr, bytes, alignment);
  }

  /** CCCL 3.0's name for allocate_sync(). */
  [[nodiscard]] void* allocate(std::size_t bytes, std::size_t alignment) {
    return allocate_sync(bytes, alignment);
  }

  /** CCCL 3.0's name for deallocate_sync(). */
  void deallocate(void* ptr, std::size_t bytes, std::size_t alignment) noexcept {
    deallocate_sync(ptr, bytes, alignment);
  }
#endif

  /** Any two can free each other's memory. */
  constexpr bool operator==(const memory_resource& /*other*/) const noexcept { return true; }

  /** No two differ. */
  constexpr bool operator!=(const memory_resource& /*other*/) const noexcept { return false; }

  /** Tells CCCL that kernels can use the memory. */
  friend constexpr void get_property(const memory_resource& /*resource*/,
                                     cuda::mr::device_accessible /*property*/) noexcept {}

 private:
  static void* take(std::size_t bytes, std::size_t alignment, stream_view on) {
    gpumem_request_t request = detail::request_for<char>(memory_kind::device, bytes, on);
    request.alignment = alignment;
    return detail::allocate<char>(request);
  }
};

}  // namespace gpumem

#endif
