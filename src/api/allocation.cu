// Entry points: allocating, resizing, sharing and freeing.
#include "api/boundary.hpp"
#include "api/traced_copy.hpp"
#include "gpumem/share.h"
#include "residency/reallocate.hpp"
#include "trace/holdings.hpp"

using namespace gpumem::internal;

namespace {

void check_request(const gpumem_request_t& request) {
  check_kind(request.kind);
  check_flags(request.flags,
              GPUMEM_REQUEST_SYNC | GPUMEM_REQUEST_NO_WAIT | GPUMEM_REQUEST_SHAREABLE);
  if (request.alignment && (!is_power_of_two(request.alignment) || request.alignment > kHugePage)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "alignment %zu is not a power of two up to 2 MiB",
         request.alignment);
  }
  const bool is_shareable = request.flags & GPUMEM_REQUEST_SHAREABLE;
  if ((is_shareable || request.max_bytes) && request.kind != GPUMEM_KIND_DEVICE) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "only device memory can be growable or shareable");
  }
  if (request.region && (is_shareable || request.max_bytes || request.kind != GPUMEM_KIND_DEVICE)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "a region holds only device blocks that are neither growable nor shareable");
  }
  if (!request.max_bytes) return;
  if (is_shareable)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "a block cannot be both growable and shareable");
  constexpr size_t kLargestGrowable = 4096 * GiB;
  if (request.max_bytes < request.bytes || request.max_bytes > kLargestGrowable) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "max_bytes of %zu is not between bytes, %zu, and 4 TiB",
         request.max_bytes, request.bytes);
  }
}

void* allocate(gpumem_request_t request, int import_fd = -1) {
  if (request.bytes == 0 && request.max_bytes == 0) return nullptr;
  // Such a block stands in for one from cudaMalloc.
  if (request.flags & GPUMEM_REQUEST_SYNC)
    request.alignment = std::max(request.alignment, kCudaAlignment);
  Context* home = nullptr;
  if (request.on_device) {
    const int device = ordinal_of(device_from_field(request.on_device));
    request.on_device = GPUMEM_DEVICE(device);
    if (is_default(request.stream)) home = &context_on(device);
  } else if (request.region) {
    home = &runtime().directory.regions().at(request.region).heap().pool().context();
  }
  return pointer_to(runtime().allocator.allocate(request, home, import_fd));
}

void* allocate(size_t bytes, Stream stream) {
  gpumem_request_t request{};
  request.bytes = bytes;
  request.stream = stream;
  return allocate(request);
}

gpumem_request_t sync_request(size_t bytes) {
  gpumem_request_t request{};
  request.bytes = bytes;
  request.flags = GPUMEM_REQUEST_SYNC;
  return request;
}

}  // namespace

// Flattening puts all of a call's warm path into the one function. Its cold path is in other files.
[[gnu::flatten]] gpumem_status_t gpumem_malloc(void** out_ptr, size_t bytes,
                                               gpumem_stream_t stream) {
  return at_boundary(__func__, [&] {
    void*& ptr = output(out_ptr, "out_ptr");
    ptr = allocate(bytes, stream);
  });
}

[[gnu::flatten]] gpumem_status_t gpumem_malloc_sync(void** out_ptr, size_t bytes) {
  return at_boundary(__func__, [&] {
    void*& ptr = output(out_ptr, "out_ptr");
    ptr = allocate(sync_request(bytes));
  });
}

[[gnu::flatten]] gpumem_status_t gpumem_malloc_ex(void** out_ptr, const gpumem_request_t* request) {
  return at_boundary(__func__, [&] {
    void*& ptr = output(out_ptr, "out_ptr");
    const gpumem_request_t wanted = input_struct(request, "request");
    check_request(wanted);
    ptr = allocate(wanted);
  });
}

gpumem_status_t gpumem_malloc_and_upload(void** out_ptr, const void* src, size_t bytes,
                                         gpumem_stream_t stream) {
  return at_boundary(__func__, [&] {
    void*& ptr = output(out_ptr, "out_ptr");
    if (bytes == 0) return;
    Runtime& all = runtime();
    const Address block = address_of(allocate(bytes, stream));
    Cleanup undo([&] { all.allocator.free_deferred(block); });
    traced_copy(block, address_of(src), bytes, GPUMEM_H2D,
                runtime().directory.resolve_stream(stream), Completion::queued);
    undo.dismiss();
    ptr = pointer_to(block);
  });
}

gpumem_status_t gpumem_malloc_pitched(void** out_ptr, size_t* out_pitch, size_t width_bytes,
                                      size_t height, size_t depth, gpumem_stream_t stream) {
  return at_boundary(__func__, [&] {
    // What CUDA's pitched textures ask of a row's address.
    constexpr size_t kRowAlignment = 512;
    constexpr const char* kWhat = "the pitched size";
    if (out_pitch) *out_pitch = 0;
    void*& ptr = output(out_ptr, "out_ptr");
    size_t& pitch = require(out_pitch, "out_pitch");
    const size_t padded = checked_sum(width_bytes, -width_bytes % kRowAlignment, kWhat);
    gpumem_request_t request{};
    const size_t slices = std::max<size_t>(depth, 1);
    request.bytes = checked_product(checked_product(padded, height, kWhat), slices, kWhat);
    request.alignment = kRowAlignment;
    request.stream = stream;
    ptr = allocate(request);
    pitch = padded;
  });
}

gpumem_status_t gpumem_realloc(void** ptr, size_t bytes, gpumem_stream_t stream) {
  return at_boundary(__func__, [&] {
    void*& block = require(ptr, "ptr");
    Runtime& all = runtime();
    const bool has_own_label = block && is_watched(kLabelWatcher);
    const LabelOverride label(has_own_label ? holdings().label_of(address_of(block))
                                            : current_label());
    block = block ? pointer_to(reallocate(all.directory, all.allocator, all.transfers,
                                          address_of(block), bytes, stream))
                  : allocate(bytes, stream);
  });
}

[[gnu::flatten]] gpumem_status_t gpumem_free(void* ptr, gpumem_stream_t stream) {
  return releasing(__func__, ptr, [&] { runtime().allocator.free(address_of(ptr), stream); });
}

gpumem_status_t gpumem_free_sync(void* ptr) {
  return releasing(__func__, ptr, [&] { runtime().allocator.free_sync(address_of(ptr)); });
}

gpumem_status_t gpumem_free_deferred(void* ptr) {
  if (is_nothing_to_release(ptr)) return GPUMEM_OK;
  return at_boundary_without_driver(__func__, [&] {
    // Starting would call CUDA.
    if (!running) fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is not from gpumem", ptr);
    runtime().allocator.free_deferred(address_of(ptr));
  });
}

gpumem_status_t gpumem_record_use(const void* ptr, gpumem_stream_t stream) {
  return at_boundary(__func__, [&] {
    if (ptr) runtime().allocator.record_use(address_of(ptr), stream);
  });
}

gpumem_status_t gpumem_record_stream(const void* ptr, gpumem_stream_t stream) {
  return at_boundary(__func__, [&] {
    if (ptr) runtime().allocator.record_stream(address_of(ptr), stream);
  });
}

gpumem_status_t gpumem_trim(int device, size_t keep_bytes) {
  return at_boundary(__func__, [&] { runtime().allocator.trim(ordinal_of(device), keep_bytes); });
}

gpumem_status_t gpumem_export(int* out_fd, const void* ptr) {
  return at_boundary(__func__, [&] {
    int& fd = require(out_fd, "out_fd") = -1;
    const BlockView block = runtime().directory.block_at(address_of(ptr));
    Pool& pool = block.heap->pool();
    if (!block.is_dedicated ||
        pool.dedicated.facts_of(block).role != DedicatedRange::Role::shareable) {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p was not allocated with GPUMEM_REQUEST_SHAREABLE",
           ptr);
    }
    fd = pool.context().export_mapping(block.begin);
  });
}

gpumem_status_t gpumem_import(void** out_ptr, int fd, size_t bytes, int device) {
  return at_boundary(__func__, [&] {
    void*& ptr = output(out_ptr, "out_ptr");
    if (fd < 0 || bytes == 0)
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "no exported block has descriptor %d and %zu bytes", fd,
           bytes);
    gpumem_request_t request = sync_request(bytes);
    request.on_device = GPUMEM_DEVICE(ordinal_of(device));
    ptr = allocate(request, fd);
  });
}

gpumem_status_t gpumem_set_limit(int device, size_t bytes) {
  return at_boundary_without_driver(__func__, [&] {
    runtime().directory.books(ordinal_of(device)).ledgers[GPUMEM_KIND_DEVICE].own_limit = bytes;
  });
}

gpumem_status_t gpumem_add_oom_callback(gpumem_oom_callback_t callback, void* user_data) {
  return at_boundary_without_driver(__func__, [&] {
    runtime().allocator.oom_callbacks().add(&require(callback, "callback"), user_data);
  });
}

gpumem_status_t gpumem_remove_oom_callback(gpumem_oom_callback_t callback, void* user_data) {
  return at_boundary_without_driver(
      __func__, [&] { runtime().allocator.oom_callbacks().remove(callback, user_data); });
}
