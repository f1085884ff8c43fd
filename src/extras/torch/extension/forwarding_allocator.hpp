// The calls that concern only PyTorch's own allocator, which go straight to it.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

namespace gpumem::pytorch {

namespace caching = c10::cuda::CUDACachingAllocator;
using Device = c10::DeviceIndex;
using PoolId = c10::MempoolId_t;

class ForwardingAllocator : public caching::CUDAAllocator {
 public:
  bool initialized() override { return native_.initialized(); }
  bool isEnabled() const override { return true; }
  bool isHistoryEnabled() override { return false; }
  void copy_data(void* dst, const void* src, size_t bytes) const override {
    native_.copy_data(dst, src, bytes);
  }
  std::vector<caching::StreamSegmentSize> getExpandableSegmentSizes(Device device) override {
    return native_.getExpandableSegmentSizes(device);
  }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    return native_.getIpcDevPtr(std::move(handle));
  }
  void attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) override {
    native_.attachAllocatorTraceTracker(std::move(tracker));
  }

  void releasePool(Device device, PoolId id) override { native_.releasePool(device, id); }
  int getPoolUseCount(Device device, PoolId id) override {
    return native_.getPoolUseCount(device, id);
  }
  void createOrIncrefPool(Device device, PoolId id,
                          std::shared_ptr<CUDAAllocator> source) override {
    native_.createOrIncrefPool(device, id, std::move(source));
  }
  void setUseOnOOM(Device device, PoolId id, bool use) override {
    TORCH_CHECK(!use, "gpumem: ordinary tensors cannot go in a MemPool when memory runs out");
    native_.setUseOnOOM(device, id, use);
  }
  void setNoSplit(Device device, PoolId id) override { native_.setNoSplit(device, id); }
  bool checkPoolLiveAllocations(Device device, PoolId id,
                                const std::unordered_set<void*>& expected) override {
    return native_.checkPoolLiveAllocations(device, id, expected);
  }
  std::shared_ptr<caching::AllocatorState> getCheckpointState(Device device, PoolId id) override {
    return native_.getCheckpointState(device, id);
  }

  void enable(bool value) override {
    TORCH_CHECK(value, "gpumem: its cache cannot be switched off");
  }
  void recordHistory(bool is_enabled, caching::CreateContextFn /*recorder*/, size_t /*entries*/,
                     caching::RecordContext /*when*/, bool /*clear*/,
                     const std::vector<std::string>& /*skipped*/) override {
    TORCH_CHECK(!is_enabled,
                "gpumem: PyTorch's history would miss most tensors; set GPUMEM_TRACE instead");
  }
  // As with the hooks, since callers tell allocators apart by it.
  std::string name() override { return "pluggable"; }

 protected:
  CUDAAllocator& native_ = *caching::get();
};

}  // namespace gpumem::pytorch
