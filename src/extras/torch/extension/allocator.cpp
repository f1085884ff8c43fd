// PyTorch's whole allocator interface. The Python package has it compiled for the installed
// PyTorch.
//
// Ordinary tensors go to gpumem. Those of graphs and of a MemPool stay with PyTorch's allocator,
// whose pools graphs share, and whose checkpoints torch.compile restores.
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <gpumem/limit.h>

#include <mutex>
#include <unordered_map>

#include "forwarding_allocator.hpp"
#include "shim.hpp"
#include "tensor_figures.hpp"

namespace gpumem::pytorch {
namespace {

void require_ok(gpumem_status_t status) { TORCH_CHECK(status == GPUMEM_OK, gpumem_last_error()); }

gpumem_stats_t pool_of(Device device) {
  gpumem_stats_t stats{};
  stats.struct_size = sizeof stats;
  require_ok(gpumem_get_stats(&stats, GPUMEM_KIND_DEVICE, device));
  return stats;
}

size_t total_bytes_of(Device device) {
  gpumem_device_properties_t properties{};
  properties.struct_size = sizeof properties;
  require_ok(gpumem_get_device_properties(&properties, device));
  return properties.total_bytes;
}

size_t excess(size_t value, size_t bound) { return value - std::min(value, bound); }

void free_tensor(void* ptr);

// Thread-safe. Its mutex is never held across a call to either allocator, which may free tensors.
class Allocator final : public ForwardingAllocator {
 public:
  void init(int devices) override {
    gpumem_device_properties_t first{};
    first.struct_size = sizeof first;
    require_ok(gpumem_get_device_properties(&first, 0));
    TORCH_CHECK(first.driver_version != 0,
                "gpumem: PyTorch's kernels cannot use the host back end: ", first.fallbacks);
    native_.init(devices);
    const std::lock_guard lock(mutex_);
    devices_.resize(static_cast<size_t>(devices));
  }

  c10::DataPtr allocate(size_t bytes) override {
    const Device device = c10::cuda::current_device();
    void* const ptr = take(bytes, device, c10::cuda::getCurrentCUDAStream(device));
    return {ptr, ptr, free_tensor, c10::Device(c10::kCUDA, device)};
  }
  void* raw_alloc(size_t bytes) override {
    return raw_alloc_with_stream(bytes, c10::cuda::getCurrentCUDAStream());
  }
  void* raw_alloc_with_stream(size_t bytes, cudaStream_t stream) override {
    return take(bytes, c10::cuda::current_device(), stream);
  }
  // torch.compile swaps deleters, and expects every tensor to have this one.
  c10::DeleterFnPtr raw_deleter() const override { return free_tensor; }

  void raw_delete(void* ptr) override {
    if (!ptr) return;
    std::unique_lock lock(mutex_);
    const auto entry = tensors_.extract(ptr);
    const bool is_pooled = !entry || entry.mapped().is_pooled;
    if (!is_pooled) state_of(entry.mapped().device).figures.count(entry.mapped().bytes, -1);
    lock.unlock();
    if (is_pooled) {
      native_.raw_delete(ptr);
      if (entry) follow_native(entry.mapped().device);
    } else {
      gpumem_torch_free(ptr, 0, 0, nullptr);
      tell_profiler(ptr, entry.mapped(), -1);
    }
  }

  void recordStream(const c10::DataPtr& ptr, c10::cuda::CUDAStream stream) override {
    if (!ptr.get() || ptr.get_deleter() != free_tensor) return native_.recordStream(ptr, stream);
    if (is_gpumems(ptr.get())) return gpumem_torch_record_stream(ptr.get(), stream);
    // PyTorch's allocator ignores a pointer that lacks its own deleter. With no context, this one
    // frees nothing.
    native_.recordStream({ptr.get(), nullptr, native_.raw_deleter(), ptr.device()}, stream);
  }

  void emptyCache(PoolId id) override {
    // A trim would end a capture.
    if (id == PoolId{} && !is_capturing()) gpumem_torch_empty_cache();
    native_.emptyCache(id);
    for (size_t device = 0; device < devices_.size(); ++device)
      follow_native(static_cast<Device>(device));
  }

  void beginAllocateToPool(Device device, PoolId id,
                           std::function<bool(cudaStream_t)> filter) override {
    native_.beginAllocateToPool(device, id, filter);
    const std::lock_guard lock(mutex_);
    state_of(device).open_pools.emplace_back(id, std::move(filter));
  }
  void endAllocateToPool(Device device, PoolId id) override {
    native_.endAllocateToPool(device, id);
    const std::lock_guard lock(mutex_);
    auto& open = state_of(device).open_pools;
    open.erase(
        std::find_if(open.begin(), open.end(), [&](const auto& pool) { return pool.first == id; }));
  }
  caching::CheckpointDelta setCheckpointPoolState(
      Device device, std::shared_ptr<caching::AllocatorState> state) override {
    caching::CheckpointDelta delta = native_.setCheckpointPoolState(device, std::move(state));
    {
      const std::lock_guard lock(mutex_);
      for (void* const freed : delta.ptrs_freed) tensors_.erase(freed);
      for (c10::DataPtr& restored : delta.dataptrs_allocd) {
        TORCH_INTERNAL_ASSERT(
            restored.compare_exchange_deleter(native_.raw_deleter(), free_tensor));
        tensors_[restored.get()] = {0, nullptr, device, true};
      }
    }
    follow_native(device);
    return delta;
  }

  TensorFigures::Stats getDeviceStats(Device device) override {
    follow_native(device);
    const gpumem_stats_t pool = pool_of(device);
    const std::lock_guard lock(mutex_);
    return state_of(device).figures.combined(pool);
  }
  void resetPeakStats(Device device) override {
    native_.resetPeakStats(device);
    require_ok(gpumem_reset_peaks(device));
    const std::lock_guard lock(mutex_);
    state_of(device).figures.reset_peaks();
  }
  void resetAccumulatedStats(Device device) override {
    native_.resetAccumulatedStats(device);
    const std::lock_guard lock(mutex_);
    state_of(device).figures.reset_totals();
  }
  // Each of gpumem's tensors shows as a segment of its own.
  caching::SnapshotInfo snapshot(PoolId id, bool with_traces) override {
    caching::SnapshotInfo all = native_.snapshot(id, with_traces);
    const std::lock_guard lock(mutex_);
    for (const auto& [ptr, tensor] : tensors_) {
      if (tensor.is_pooled || id != PoolId{}) continue;
      caching::SegmentInfo& segment = all.segments.emplace_back();
      caching::BlockInfo& block = segment.blocks.emplace_back();
      segment.device = tensor.device;
      segment.address = reinterpret_cast<size_t>(ptr);
      segment.stream = tensor.stream;
      segment.is_large = is_large(tensor.bytes);
      segment.requested_size = block.requested_size = tensor.bytes;
      segment.total_size = segment.allocated_size = segment.active_size = block.size =
          rounded(tensor.bytes);
      block.allocated = block.active = true;
    }
    return all;
  }

  double getMemoryFraction(Device device) override {
    const std::lock_guard lock(mutex_);
    return state_of(device).fraction;
  }
  void setMemoryFraction(double fraction, Device device) override {
    native_.setMemoryFraction(fraction, device);
    if (fraction == 1) require_ok(gpumem_set_limit(device, 0));
    {
      const std::lock_guard lock(mutex_);
      state_of(device).fraction = fraction;
    }
    follow_native(device);
  }
  // cuDNN asks how large a workspace it may try.
  void cacheInfo(Device device, size_t* largest) override {
    const gpumem_stats_t pool = pool_of(device);
    const size_t usable = getMemoryInfo(device).first + pool.cached_bytes - pool.stranded_bytes;
    *largest = std::min(usable, excess(pool.limit_bytes, pool.live_bytes));
  }
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override {
    native_.attachOutOfMemoryObserver(observer);
    const std::lock_guard lock(mutex_);
    observers_.push_back(std::move(observer));
  }

  void* getBaseAllocation(void* ptr, size_t* bytes) override {
    if (!is_gpumems(ptr)) return native_.getBaseAllocation(ptr, bytes);
    const std::lock_guard lock(mutex_);
    if (bytes) *bytes = tensors_.at(ptr).bytes;
    return ptr;
  }
  caching::ShareableHandle shareIpcHandle(void* ptr) override {
    TORCH_CHECK(!is_gpumems(ptr),
                "gpumem: this tensor cannot be sent to another process; copy it into a "
                "torch.cuda.MemPool()");
    return native_.shareIpcHandle(ptr);
  }
  void enablePeerAccess(Device device, Device peer) override {
    native_.enablePeerAccess(device, peer);
    require_ok(gpumem_enable_peer_access(device, peer));
  }
  cudaError_t memcpyAsync(void* dst, int to, const void* src, int from, size_t bytes,
                          cudaStream_t stream, bool are_peers) override {
    if (to == from || are_peers)
      return native_.memcpyAsync(dst, to, src, from, bytes, stream, are_peers);
    require_ok(gpumem_d2d_async(dst, src, bytes, stream));
    return cudaSuccess;
  }

 private:
  struct Tensor {
    size_t bytes;
    cudaStream_t stream;
    Device device;
    bool is_pooled;  // by PyTorch's allocator
  };

  struct DeviceState {
    TensorFigures figures;
    // The graphs and MemPools that take allocations now, each with its test for whether it takes
    // one.
    std::vector<std::pair<PoolId, std::function<bool(cudaStream_t)>>> open_pools;
    double fraction = 1;
  };

  static bool is_capturing() {
    return c10::cuda::currentStreamCaptureStatusMayInitCtx() != c10::cuda::CaptureStatus::None;
  }

  DeviceState& state_of(Device device) { return devices_.at(static_cast<size_t>(device)); }

  bool is_gpumems(void* ptr) {
    const std::lock_guard lock(mutex_);
    const auto found = tensors_.find(ptr);
    return found != tensors_.end() && !found->second.is_pooled;
  }

  void* take(size_t bytes, Device device, cudaStream_t stream) {
    if (bytes == 0) return nullptr;
    std::unique_lock lock(mutex_);
    const auto& open = state_of(device).open_pools;
    const Tensor tensor{bytes, stream, device,
                        std::any_of(open.begin(), open.end(),
                                    [&](const auto& pool) { return pool.second(stream); })};
    lock.unlock();
    void* const ptr = tensor.is_pooled ? take_from_pytorch(tensor) : take_from_gpumem(tensor);
    lock.lock();
    tensors_[ptr] = tensor;
    if (!tensor.is_pooled) state_of(device).figures.count(bytes, 1);
    lock.unlock();
    tensor.is_pooled ? follow_native(device) : tell_profiler(ptr, tensor, 1);
    return ptr;
  }

  // Each allocator, once it has no room, gets what the other has cached.
  void* take_from_gpumem(const Tensor& tensor) {
    const auto attempt = [&] {
      return gpumem_torch_pool_malloc(tensor.bytes, tensor.device, tensor.stream);
    };
    if (void* const ptr = attempt()) return ptr;
    native_.emptyCache({});
    follow_native(tensor.device);
    if (void* const ptr = attempt()) return ptr;

    const std::string reason = gpumem_last_error();
    std::unique_lock lock(mutex_);
    state_of(tensor.device).figures.count_refusal();
    const auto observers = observers_;
    lock.unlock();
    const auto [free, total] = getMemoryInfo(tensor.device);
    for (const auto& observer : observers) observer(tensor.device, tensor.bytes, total, free);
    C10_THROW_ERROR(OutOfMemoryError, "CUDA out of memory. " + reason);
  }

  void* take_from_pytorch(const Tensor& tensor) {
    const auto attempt = [&] {
      if (const double fraction = getMemoryFraction(tensor.device); fraction < 1) {
        const double taken = static_cast<double>(pool_of(tensor.device).reserved_bytes) /
                             static_cast<double>(total_bytes_of(tensor.device));
        native_.setMemoryFraction(std::max(fraction - taken, 0.0), tensor.device);
      }
      return native_.raw_alloc_with_stream(tensor.bytes, tensor.stream);
    };
    try {
      return attempt();
    } catch (const c10::OutOfMemoryError&) {
      if (is_capturing()) throw;
    }
    require_ok(gpumem_trim(tensor.device, 0));
    return attempt();
  }

  // The two allocators share the figures, and the fraction of the device.
  void follow_native(Device device) {
    const TensorFigures::Stats theirs = native_.getDeviceStats(device);
    std::unique_lock lock(mutex_);
    DeviceState& state = state_of(device);
    state.figures.update(theirs);
    const double fraction = state.fraction;
    const size_t taken = state.figures.reserved_by_pytorch();
    lock.unlock();
    if (fraction == 1) return;
    const auto allowed =
        static_cast<size_t>(fraction * static_cast<double>(total_bytes_of(device)));
    // Zero would lift the limit.
    require_ok(gpumem_set_limit(device, std::max<size_t>(excess(allowed, taken), 1)));
  }

  void tell_profiler(void* ptr, const Tensor& tensor, int sign) {
    if (!c10::memoryProfilingEnabled()) return;
    const size_t reserved = pool_of(tensor.device).reserved_bytes;
    std::unique_lock lock(mutex_);
    const TensorFigures figures = state_of(tensor.device).figures;
    lock.unlock();
    c10::reportMemoryUsageToProfiler(
        ptr, sign * static_cast<int64_t>(rounded(tensor.bytes)), figures.allocated_bytes(),
        reserved + figures.reserved_by_pytorch(), c10::Device(c10::kCUDA, tensor.device));
  }

  std::mutex mutex_;
  std::unordered_map<void*, Tensor> tensors_;
  std::vector<DeviceState> devices_;
  std::vector<caching::OutOfMemoryObserver> observers_;
};

// Never destroyed: PyTorch frees tensors in its own static destructors.
Allocator* installed = nullptr;

void free_tensor(void* ptr) { installed->raw_delete(ptr); }

}  // namespace
}  // namespace gpumem::pytorch

// False if PyTorch has used its allocator already.
extern "C" [[gnu::visibility("default")]] bool gpumem_install_in_torch() {
  using namespace gpumem::pytorch;
  if (caching::get()->initialized()) return false;
  installed = new Allocator;
  caching::allocator = installed;
  // torch.accelerator looks here.
  c10::SetAllocator(c10::kCUDA, installed, 1);
  return true;
}
