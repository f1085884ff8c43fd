#include "residency/regions.hpp"

namespace gpumem::internal {

Region& PoolRegions::vacant_region() {
  Region* const vacant = commons_.vacant.take();
  return vacant ? *vacant : regions_.add(commons_);
}

Evictor::Figures PoolRegions::figures() const {
  const RegionPages& pages = commons_.pages;
  return {pages.mapped_bytes, pages.mapped_pages, pages.unmapped_bytes, commons_.live_blocks,
          commons_.allocations};
}

// A region whose work is not finished is passed over for others of its priority, but never for one
// of a higher priority.
Evictor::Result PoolRegions::evict(size_t bytes, bool may_wait) {
  Result result;
  for (Backoff backoff;; backoff.wait()) {
    std::optional<int32_t> busy_priority;
    EvictionQueue::Rank rank{INT32_MIN, 0};
    while (result.bytes < bytes) {
      Region* const region = commons_.released.next(rank);
      if (!region || rank.first > busy_priority.value_or(INT32_MAX)) break;
      const Region::Eviction outcome =
          region->try_to_evict(nullptr, bytes - result.bytes, result.bytes);
      if (outcome == Region::Eviction::busy) busy_priority = rank.first;
      result.is_host_full |= outcome == Region::Eviction::no_room;
    }
    if (result.bytes > 0 || !busy_priority || !may_wait) return result;
  }
}

bool PoolRegions::release_destroyed() {
  bool is_all_done = true;
  for (size_t left = commons_.destroyed.size(); left > 0; --left) {
    if (Region* const region = commons_.destroyed.take()) is_all_done &= region->dismantle();
  }
  return is_all_done;
}

bool PoolRegions::release_unused(Wait reach) {
  const bool has_some = commons_.destroyed.size() + commons_.with_frees.size() > 0;
  for (Backoff backoff; !release_destroyed() && reach != Wait::none;) backoff.wait();
  for (size_t left = commons_.with_frees.size(); left > 0; --left) {
    if (Region* const region = commons_.with_frees.take()) region->release_free_pages(reach);
  }
  return has_some;
}

void PoolRegions::on_context_lost() noexcept {
  for (Region& region : regions_) region.on_context_lost();
  commons_.pages.account.close();
}

void PoolRegions::validate() {
  for (Region& region : regions_) {
    const std::lock_guard lock(region.heap());
    region.heap().validate();
  }
}

gpumem_region_t Regions::create(Context& context, const Region::Options& options) {
  if (!context.has(GPUMEM_FEATURE_GROWABLE)) {
    fail(GPUMEM_ERROR_UNSUPPORTED, "device %d has no virtual memory, which regions need",
         context.device());
  }
  Pool& pool = directory_.memory_of(context).pool(GPUMEM_KIND_DEVICE);
  PoolRegions& regions =
      pools_.find_or_add([&](const PoolRegions& known) { return &known.pool() == &pool; },
                         [&] { return &pools_.add(directory_, pool, allocator_, threads_); });
  pool.evictor = &regions;
  Region& region = regions.vacant_region();
  Cleanup undo([&] { region.become_vacant(); });
  gpumem_region_t const handle = directory_.regions().add(region);
  undo.dismiss();
  region.open(handle, options);
  return handle;
}

void Regions::destroy(gpumem_region_t handle) {
  Region& region = find(handle);
  ContextMemory& memory = region.pool().memory;
  const std::vector<Address> blocks = region.close(handle);
  directory_.regions().remove(handle);
  for (const Address block : blocks) {
    try {
      callers_.free_deferred(block);
    } catch (const std::exception&) {
      // Another thread has just freed it.
    }
  }
  region.retire();
  if (!memory.check_lost()) memory.tidy(false);
}

Region& Regions::usable(gpumem_region_t handle) {
  Region& region = find(handle);
  if (region.pool().memory.check_lost())
    fail(GPUMEM_ERROR_DEVICE_LOST, "the region's context was destroyed or reset");
  return region;
}

bool Regions::acquire(gpumem_region_t handle, Stream stream, Access access) {
  Region& region = usable(handle);
  const StreamRef ref = directory_.resolve_stream(stream, &region.pool().context());
  ref.refuse_capture("acquiring a region");
  return region.acquire(handle, ref, access);
}

void Regions::release(gpumem_region_t handle, Stream stream) {
  Region& region = find(handle);
  // The stream may have gone with the context, and no work is left.
  if (region.pool().memory.check_lost()) return region.release(handle, nullptr);
  const StreamRef ref = directory_.resolve_stream(stream, &region.pool().context());
  ref.refuse_capture("releasing a region");
  region.release(handle, &ref);
}

}  // namespace gpumem::internal
