#include "blocks.hpp"

#include <atomic>
#include <utility>

namespace {

thread_local gpumem_region_t region_of_thread = nullptr;

// The frameworks enable peer access in a way that reaches cudaMalloc's memory alone. Two devices
// with no path between them refuse, and the frameworks then expect none.
void join(int device) {
  static std::atomic<uint64_t> joined{0};
  const uint64_t own = uint64_t{1} << device % 64;
  if (joined & own) return;
  const uint64_t others = joined.fetch_or(own) & ~own;
  for (int other = 0; other < 64; ++other) {
    if (!(others >> other & 1)) continue;
    gpumem_enable_peer_access(device, other);
    gpumem_enable_peer_access(other, device);
  }
}

}  // namespace

gpumem_status_t gpumem::frameworks::allocate(void*& ptr, size_t bytes, int device,
                                             gpumem_stream_t stream) noexcept {
  gpumem_request_t request{};
  request.struct_size = sizeof request;
  request.bytes = bytes;
  request.stream = stream;
  // As from the frameworks' own allocators, so that a texture can be bound to any block.
  request.alignment = 512;
  // PyTorch selects a device lazily, so CUDA's current one may still be another.
  request.on_device = GPUMEM_DEVICE(device);
  request.region = region_of_thread;
  const gpumem_status_t status = gpumem_malloc_ex(&ptr, &request);
  if (ptr) join(device);
  return status;
}

gpumem_region_t gpumem_torch_exchange_region(gpumem_region_t region) {
  return std::exchange(region_of_thread, region);
}
