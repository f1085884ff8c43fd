// PyTorch's caching allocator, called from C++ with no tensor around the block. The variant
// "expandable" turns on expandable segments. `bytes` is a limit, if it is not zero.
#include <c10/core/AllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <string_view>

#include "peers/allocator.hpp"

namespace bench {
namespace {

namespace caching = c10::cuda::CUDACachingAllocator;

// PyTorch has one allocator for the process, so only one of these may exist at a time.
class TorchAllocator final : public Allocator {
 public:
  TorchAllocator(bool is_expandable, size_t limit) {
    caching::init(c10::cuda::device_count());
    c10::CachingAllocator::setAllocatorSettings(is_expandable ? "expandable_segments:True"
                                                              : "expandable_segments:False");
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    caching::setMemoryFraction(limit != 0 ? std::min(ratio(limit, total_bytes), 1.0) : 1.0, 0);
    caching::resetPeakStats(0);
  }
  ~TorchAllocator() override { caching::emptyCache(); }

  void* allocate(size_t bytes, cudaStream_t stream) override {
    try {
      return caching::raw_alloc_with_stream(bytes, stream);
    } catch (const c10::OutOfMemoryError& error) {
      throw Refused(error.what_without_backtrace());
    }
  }
  void release(void* ptr, size_t, cudaStream_t) override { caching::raw_delete(ptr); }

  void trim() override { caching::emptyCache(); }

  std::optional<Reserved> reserved() const override {
    constexpr auto kAllPools = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    const auto bytes = caching::getDeviceStats(0).reserved_bytes[kAllPools];
    return Reserved{static_cast<size_t>(bytes.current), static_cast<size_t>(bytes.peak)};
  }
};

}  // namespace

Allocator* gpumem_bench_make_allocator(const char* variant, size_t bytes) {
  return new TorchAllocator(std::string_view(variant) == "expandable", bytes);
}

}  // namespace bench
