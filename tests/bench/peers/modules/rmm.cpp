// RMM's suballocators. "pool" and "arena" take `bytes` at the start, so neither has to grow.
// "growing pool" starts empty and has `bytes` as its limit, if that is not zero.
#include <rmm/logger.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/binning_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <string_view>

#include "peers/allocator.hpp"

namespace bench {
namespace {

constexpr size_t kAlignment = 256;

template <class Resource>
class RmmAllocator : public Allocator {
 public:
  template <class... Arguments>
  explicit RmmAllocator(Arguments... arguments)
      : resource_(rmm::mr::cuda_memory_resource{}, arguments...) {}

  void* allocate(size_t bytes, cudaStream_t stream) final {
    try {
      return resource_.allocate(cuda::stream_ref{stream}, bytes, kAlignment);
    } catch (const rmm::out_of_memory& error) {
      throw Refused(error.what());
    }
  }
  void release(void* ptr, size_t bytes, cudaStream_t stream) final {
    resource_.deallocate(cuda::stream_ref{stream}, ptr, bytes, kAlignment);
  }

 protected:
  Resource resource_;
};

class GrowingPool final : public RmmAllocator<rmm::mr::pool_memory_resource> {
 public:
  explicit GrowingPool(size_t limit)
      : RmmAllocator(size_t{0},
                     limit != 0 ? std::optional(limit / kAlignment * kAlignment) : std::nullopt) {}

  // The pool never shrinks, so its size is also its peak.
  std::optional<Reserved> reserved() const override {
    return Reserved{resource_.pool_size(), resource_.pool_size()};
  }
};

}  // namespace

Allocator* gpumem_bench_make_allocator(const char* variant, size_t bytes) {
  // RMM would print a line for each refusal, and some rows count them by the hundred.
  rmm::default_logger().set_level(rapids_logger::level_enum::off);
  const std::string_view name = variant;
  if (name == "growing pool") return new GrowingPool(bytes);
  if (name == "pool") return new RmmAllocator<rmm::mr::pool_memory_resource>(bytes);
  if (name == "arena") return new RmmAllocator<rmm::mr::arena_memory_resource>(bytes);
  // A bin for every power of two that the rows ask for.
  return new RmmAllocator<rmm::mr::binning_memory_resource>(int8_t{8}, int8_t{24});
}

}  // namespace bench
