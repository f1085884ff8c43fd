#include "peers/allocators.hpp"

#include <cstdint>

#include "harness/units.hpp"
#include "support/device.hpp"

namespace bench {
namespace {

class BlockingAllocator final : public Allocator {
 public:
  // With no small block live, the driver would map and unmap a page for every pair.
  BlockingAllocator() { check(cudaMalloc(&anchor_, 4096)); }
  ~BlockingAllocator() override { cudaFree(anchor_); }

  void* allocate(size_t bytes, cudaStream_t) override {
    void* ptr = nullptr;
    check(cudaMalloc(&ptr, bytes));
    return ptr;
  }
  void release(void* ptr, size_t, cudaStream_t) override { check(cudaFree(ptr)); }

 private:
  void* anchor_ = nullptr;
};

// cudaMallocAsync on a pool of its own, so that two release thresholds can run side by side.
class PoolAllocator final : public Allocator {
 public:
  PoolAllocator(uint64_t release_threshold, Limit limit) : limit_(std::move(limit)) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.maxSize = limit_.bytes;
    check(cudaMemPoolCreate(&pool_, &properties));
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &release_threshold));
  }
  ~PoolAllocator() override {
    cudaDeviceSynchronize();
    cudaMemPoolDestroy(pool_);
  }

  void* allocate(size_t bytes, cudaStream_t stream) override {
    void* ptr = nullptr;
    for (;;) {
      const cudaError_t error = cudaMallocFromPoolAsync(&ptr, bytes, pool_, stream);
      if (error == cudaSuccess) return ptr;
      cudaGetLastError();  // Or the check of the next launch would find it.
      if (error != cudaErrorMemoryAllocation) check(error);
      if (!limit_.make_room || !limit_.make_room()) throw Refused(cudaGetErrorString(error));
    }
  }
  void release(void* ptr, size_t, cudaStream_t stream) override {
    check(cudaFreeAsync(ptr, stream));
  }

  void trim() override {
    check(cudaDeviceSynchronize());
    check(cudaMemPoolTrimTo(pool_, 0));
  }

  std::optional<Reserved> reserved() const override {
    return Reserved{figure(cudaMemPoolAttrReservedMemCurrent),
                    figure(cudaMemPoolAttrReservedMemHigh)};
  }
  std::optional<double> reserved_per_live() const override {
    return ratio(figure(cudaMemPoolAttrReservedMemHigh), figure(cudaMemPoolAttrUsedMemHigh));
  }

 private:
  uint64_t figure(cudaMemPoolAttr attribute) const {
    uint64_t value = 0;
    check(cudaMemPoolGetAttribute(pool_, attribute, &value));
    return value;
  }

  Limit limit_;
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace

std::unique_ptr<Allocator> make_blocking_allocator() {
  return std::make_unique<BlockingAllocator>();
}

std::unique_ptr<Allocator> make_keep_all_allocator(const Limit& limit) {
  return std::make_unique<PoolAllocator>(UINT64_MAX, limit);
}

std::vector<NamedAllocator> with_peers(Calls calls) {
  constexpr size_t kRmmBytes = 4 * GiB;  // Room for the largest row that uses this list.
  std::vector<NamedAllocator> all = gpumem_allocators(calls);
  all.push_back({kBlocking, make_blocking_allocator()});
  all.push_back({"cudaMallocAsync", std::make_unique<PoolAllocator>(0, Limit{})});
  all.push_back({kKeepAll, make_keep_all_allocator()});
  all.push_back({"CUB", make_cub_allocator()});
  all.push_back({"PyTorch", load_allocator("torch", "caching")});
  for (const char* variant : {"pool", "binning", "arena"}) {
    all.push_back({std::string("RMM ") + variant, load_allocator("rmm", variant, kRmmBytes)});
  }
  return all;
}

}  // namespace bench
