// The regions of a replay. They all discard, because a copy would touch the memory that a replay
// only pretends to have.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "extras/command/commands.hpp"
#include "extras/command/reader.hpp"
#include "gpumem/inspect.h"
#include "gpumem/region.h"

namespace gpumem::command {

class ReplayedRegions {
 public:
  // A trace may begin in mid-life, and an acquire may have found no room here. So a call that the
  // region's state does not allow is left out.
  gpumem_status_t run(const Event& event, gpumem_stream_t stream) {
    using Action = trace::RegionAction;
    const auto action = static_cast<Action>(event.flags);
    Region& region = regions_[{event.device, event.address}];
    if (!region.handle) {
      const auto priority = static_cast<int32_t>(action == Action::create ? event.extra : 0);
      const gpumem_region_options_t options{sizeof options, GPUMEM_DEVICE(event.device), priority,
                                            nullptr,
                                            GPUMEM_REGION_DISCARD | GPUMEM_REGION_KEEP_ADDRESSES};
      check(gpumem_region_create(&region.handle, &options));
      ++count_;
    }
    switch (action) {
      case Action::acquire:
      case Action::acquire_read_only: {
        const gpumem_status_t status = acquire(region.handle, stream);
        region.acquires += status == GPUMEM_OK;
        return status;
      }
      case Action::release:
        if (region.acquires == 0) return GPUMEM_OK;
        --region.acquires;
        return gpumem_region_release(region.handle, stream);
      case Action::allocate:
        next_blocks_[event.extra] = region.handle;
        return GPUMEM_OK;
      case Action::evict:
        return region.acquires ? GPUMEM_OK : gpumem_region_evict(region.handle);
      case Action::prefetch:
        return gpumem_region_prefetch(region.handle);
      case Action::destroy:
        if (region.acquires) return GPUMEM_OK;
        return gpumem_region_destroy(std::exchange(region.handle, nullptr));
      default:
        return GPUMEM_OK;
    }
  }

  // The region of the block that the trace is about to allocate at `address`, or null.
  gpumem_region_t take_region_for(uint64_t address) {
    const auto entry = next_blocks_.extract(address);
    return entry ? entry.mapped() : nullptr;
  }

  // Runs `call` with `region`, if there is one, on the device.
  template <class Call>
  static gpumem_status_t while_acquired(gpumem_region_t region, gpumem_stream_t stream, Call call) {
    if (!region) return call();
    if (const gpumem_status_t status = acquire(region, stream)) return status;
    const gpumem_status_t status = call();
    check(gpumem_region_release(region, stream));
    return status;
  }

  void note_peak(int device) {
    if (count_ == 0) return;
    gpumem_stats_t stats{};
    stats.struct_size = sizeof stats;
    check(gpumem_get_stats(&stats, GPUMEM_KIND_DEVICE, device));
    peak_evicted_bytes_ = std::max(peak_evicted_bytes_, stats.evicted_bytes);
  }
  size_t peak_evicted_bytes() const { return peak_evicted_bytes_; }
  uint64_t count() const { return count_; }

 private:
  struct Region {
    gpumem_region_t handle = nullptr;
    uint64_t acquires = 0;
  };

  static gpumem_status_t acquire(gpumem_region_t region, gpumem_stream_t stream) {
    const gpumem_status_t status = gpumem_region_acquire(region, stream);
    return status == GPUMEM_CONTENTS_LOST ? gpumem_status_t{GPUMEM_OK} : status;
  }

  std::map<std::pair<uint16_t, uint64_t>, Region> regions_;
  std::unordered_map<uint64_t, gpumem_region_t> next_blocks_;
  uint64_t count_ = 0;
  size_t peak_evicted_bytes_ = 0;
};

}  // namespace gpumem::command
