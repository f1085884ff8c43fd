/** @file
 *  Choosing a device, and reading its memory figures. */
#ifndef GPUMEM_CPP_DEVICE_HPP
#define GPUMEM_CPP_DEVICE_HPP

#include <cstddef>

#include "element.hpp"
#include "library.hpp"

namespace gpumem {

/** How many devices there are. With none, throws #GPUMEM_ERROR_NO_DEVICE, saying why. */
inline int device_count() {
  int count = 0;
  detail::require_ok(api().gpumem_get_device_count(&count));
  return count;
}

/** This thread's current device, or 0 if it has none. */
inline int current_device() {
  int device = 0;
  detail::require_ok(api().gpumem_get_device(&device));
  return device;
}

/** Makes `device` current on this thread, as `cudaSetDevice` does. */
inline void set_device(int device) { detail::require_ok(api().gpumem_set_device(device)); }

/** Waits for all of the streams of `device`, as `cudaDeviceSynchronize` does. */
inline void device_synchronize(int device = GPUMEM_CURRENT_DEVICE) {
  detail::require_ok(api().gpumem_device_synchronize(device));
}

/** Makes a device current until the end of a scope. */
class device_guard {
 public:
  /** Selects `device`. If that is current already, the thread's context is left alone. */
  GPUMEM_NODISCARD GPUMEM_HIDDEN explicit device_guard(int device) {
    // Hidden, as is the destructor, so that neither pairs up with that of another release.
    if (device == GPUMEM_CURRENT_DEVICE || device == current_device()) return;
    detail::require_ok(api().gpumem_push_device(device));
    pushed_ = device;
  }

  device_guard(const device_guard&) = delete;
  device_guard& operator=(const device_guard&) = delete;

  /** Gives the thread the context that it had before, or none. */
  GPUMEM_HIDDEN ~device_guard() {
    if (pushed_ >= 0) detail::call_quietly(&gpumem_api_t::gpumem_pop_device);
  }

 private:
  int pushed_ = -1;
};

/** The driver's figures for a device. */
struct memory_info {
  std::size_t free_bytes;  /**< Held by nobody; gpumem's cached memory does not count as free. */
  std::size_t total_bytes; /**< The size of the device's memory. */
};

/** The driver's figures for the current device. */
inline memory_info mem_get_info() {
  memory_info info{};
  detail::require_ok(api().gpumem_mem_get_info(&info.free_bytes, &info.total_bytes));
  return info;
}

/** gpumem's own figures for one kind of memory on one device. */
GPUMEM_HIDDEN inline gpumem_stats_t stats(memory_kind kind = memory_kind::device,
                                          int device = GPUMEM_CURRENT_DEVICE) {
  // Hidden, or a plugin could bind to a later release's copy, which returns a longer struct.
  gpumem_stats_t figures{};
  figures.struct_size = sizeof figures;
  detail::require_ok(api().gpumem_get_stats(&figures, static_cast<gpumem_kind_t>(kind), device));
  return figures;
}

/** Returns the cached memory of `device` to the driver. Waits for all of its streams. */
inline void trim(int device = GPUMEM_CURRENT_DEVICE) {
  detail::require_ok(api().gpumem_trim(device, 0));
}

namespace detail {

// Hidden for the same reason as stats().
GPUMEM_HIDDEN inline gpumem_pointer_info_t pointer_info(const void* ptr) {
  gpumem_pointer_info_t info{};
  info.struct_size = sizeof info;
  require_ok(api().gpumem_get_pointer_info(&info, ptr));
  return info;
}

// A pinned block whose context is lost has become ordinary memory.
inline int device_of(const void* block) {
  const int device = block ? pointer_info(block).device : GPUMEM_HOST;
  return device == GPUMEM_HOST ? GPUMEM_CURRENT_DEVICE : device;
}

// For a copy that the host makes itself. Returns whether queued work may be using the memory.
inline bool require_host_memory(const void* ptr) {
  const gpumem_kind_t kind = pointer_info(ptr).kind;
  if (kind == GPUMEM_KIND_DEVICE) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "gpumem: %p is device memory, but must be host memory; is the direction right?", ptr);
  }
  return kind != GPUMEM_KIND_PAGEABLE;
}

}  // namespace detail
}  // namespace gpumem

#endif
