// Regions as the API promises them.
#pragma once

#include "residency/reallocate.hpp"
#include "residency/region.hpp"

namespace gpumem::internal {

// The regions of one pool. Thread-safe.
class PoolRegions final : public Evictor {
 public:
  PoolRegions(Directory& directory, Pool& pool, Allocator& allocator, ThreadPool& threads)
      : commons_(directory, pool, allocator, threads) {}

  Pool& pool() const { return commons_.pool; }
  Region& vacant_region();

  Figures figures() const override;
  size_t evictable_bytes() const override { return commons_.released.bytes(); }
  Result evict(size_t bytes, bool may_wait) override;
  bool release_destroyed() override;
  bool release_unused(Wait reach) override;
  void on_context_lost() noexcept override;
  void validate() override;

 private:
  RegionCommons commons_;
  // A stale pointer to a block's descriptor leads to its heap, so none of them is ever freed.
  AppendOnlyList<Region> regions_;
};

// Thread-safe.
class Regions {
 public:
  // Host copies come from `allocator`. The regions' own blocks are freed through `callers`.
  Regions(Directory& directory, Allocator& allocator, CallersAllocator& callers,
          ThreadPool& threads)
      : directory_(directory), allocator_(allocator), callers_(callers), threads_(threads) {}

  gpumem_region_t create(Context& context, const Region::Options& options);
  void destroy(gpumem_region_t handle);
  // False if its contents were discarded.
  bool acquire(gpumem_region_t handle, Stream stream, Access access);
  void release(gpumem_region_t handle, Stream stream);
  void evict(gpumem_region_t handle) { usable(handle).evict(handle); }
  void prefetch(gpumem_region_t handle) { usable(handle).prefetch(handle); }
  gpumem_region_info_t info(gpumem_region_t handle) { return find(handle).info(handle); }

 private:
  Region& find(gpumem_region_t handle) {
    return static_cast<Region&>(directory_.regions().at(handle));
  }
  // The same, but it fails if the region's context is lost.
  Region& usable(gpumem_region_t handle);

  Directory& directory_;
  Allocator& allocator_;
  CallersAllocator& callers_;
  ThreadPool& threads_;
  AppendOnlyList<PoolRegions> pools_;
};

}  // namespace gpumem::internal
