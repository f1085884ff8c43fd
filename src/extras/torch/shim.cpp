#include "shim.hpp"

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#include "blocks.hpp"

namespace {

using Streams = std::vector<gpumem_stream_t>;

void require_ok(gpumem_status_t status) {
  if (status == GPUMEM_OK) return;
  // Training tools look for these words, and then retry with a smaller batch.
  const std::string prefix = status == GPUMEM_ERROR_OUT_OF_MEMORY ? "CUDA out of memory. " : "";
  throw std::runtime_error(prefix + gpumem_last_error());
}

// PyTorch's blocks, each with the streams that Tensor.record_stream has named.
class Blocks {
 public:
  void add(void* ptr) {
    const std::lock_guard lock(mutex_);
    streams_[ptr].clear();
  }

  // A tensor over memory from elsewhere is never freed here, so it gets no entry.
  void record(void* ptr, gpumem_stream_t stream) {
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find(ptr);
    if (found == streams_.end()) return;
    Streams& known = found->second;
    if (std::find(known.begin(), known.end(), stream) == known.end()) known.push_back(stream);
  }

  Streams remove(void* ptr) {
    const std::lock_guard lock(mutex_);
    auto entry = streams_.extract(ptr);
    return entry ? std::move(entry.mapped()) : Streams{};
  }

 private:
  std::mutex mutex_;
  std::unordered_map<void*, Streams> streams_;
};

// Never destroyed: PyTorch frees tensors in its own static destructors.
Blocks& blocks() {
  static Blocks& all = *new Blocks;
  return all;
}

gpumem_status_t allocate(void*& ptr, size_t bytes, int device, gpumem_stream_t stream) {
  const gpumem_status_t status = gpumem::frameworks::allocate(ptr, bytes, device, stream);
  try {
    if (ptr) blocks().add(ptr);
  } catch (...) {
    gpumem_free_deferred(ptr);
    throw;
  }
  return status;
}

}  // namespace

void* gpumem_torch_malloc(size_t bytes, int device, gpumem_stream_t stream) {
  void* ptr = nullptr;
  require_ok(allocate(ptr, bytes, device, stream));
  return ptr;
}

void* gpumem_torch_pool_malloc(size_t bytes, int device, gpumem_stream_t stream) {
  void* ptr = nullptr;
  const gpumem_status_t status = allocate(ptr, bytes, device, stream);
  if (status != GPUMEM_ERROR_OUT_OF_MEMORY) require_ok(status);
  return ptr;
}

void gpumem_torch_free(void* ptr, size_t /*bytes*/, int /*device*/,
                       gpumem_stream_t /*stream*/) noexcept {
  Streams streams = blocks().remove(ptr);
  // gpumem_record_use would take NULL for the current device's stream; a free takes the block's.
  const auto others_end = std::remove(streams.begin(), streams.end(), nullptr);
  for (auto stream = streams.begin(); stream != others_end; ++stream) {
    // A block whose work is unknown is better lost than reused.
    if (gpumem_record_use(ptr, *stream) != GPUMEM_OK) return;
  }
  if (others_end == streams.end()) {
    gpumem_free_deferred(ptr);
  } else {
    gpumem_free(ptr, nullptr);
  }
}

void gpumem_torch_record_stream(void* ptr, gpumem_stream_t stream) { blocks().record(ptr, stream); }

void gpumem_torch_empty_cache() {
  int devices = 0;
  require_ok(gpumem_get_device_count(&devices));
  for (int device = 0; device < devices; ++device) require_ok(gpumem_trim(device, 0));
}
