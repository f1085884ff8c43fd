// One region: who holds it, what work it awaits, and so when its pages may leave.
#pragma once

#include "gpumem/region.h"
#include "residency/region_contents.hpp"
#include "sync/event_set.hpp"

namespace gpumem::internal {

// Thread-safe. It has two mutexes, which come before all of a pool's:
//
// - `moving_` guards its contents. It is held while pages come or go, and across waits for copies
//   and fences. It is never held while other regions are evicted or the application is called back.
// - `mutex_` guards the rest, and is taken second. It is all that an acquire and a release take
//   while the region is on the device.
//
// Calls that take a handle refuse it unless this is still that region.
class Region final : public RegionOwner {
 public:
  struct Options {
    int32_t priority;
    LabelId label;
    uint64_t flags;
  };
  enum class Eviction : uint8_t {
    done,    // or there was nothing to do
    busy,    // its work is not finished, or another thread is moving its pages
    in_use,  // it is acquired, or on its way back for an acquire
    no_room  // on the host
  };

  explicit Region(RegionCommons& commons) : commons_(commons), contents_(commons, *this) {}

  Pool& pool() const { return commons_.pool; }
  // For one that is new or vacant.
  void open(gpumem_region_t handle, const Options& options);

  // False if its contents were discarded.
  bool acquire(gpumem_region_t handle, const StreamRef& stream, Access access);
  // `stream` is null once the context is lost.
  void release(gpumem_region_t handle, const StreamRef* stream);
  void prefetch(gpumem_region_t handle);
  void evict(gpumem_region_t handle);
  gpumem_region_info_t info(gpumem_region_t handle);
  // Its handle is refused from now on. Returns the blocks to free before retire().
  std::vector<Address> close(gpumem_region_t handle);
  void retire() noexcept;

  // ---- For its pool's evictor.

  // Takes at least `bytes` off the device if it has them, and adds them to `evicted`. A null
  // `handle` is for whichever region this is.
  Eviction try_to_evict(gpumem_region_t handle, size_t bytes, size_t& evicted);
  // Gives back the pages that hold no block, after a wait of at most `reach`.
  void release_free_pages(Wait reach);
  // For one that is retired. False if it has to be called again once its work is done.
  bool dismantle();
  void become_vacant() noexcept { commons_.vacant.add(vacant_link_); }
  void on_context_lost() noexcept { contents_.heap().on_context_lost(); }

  // ---- As the owner of its heap.

  Heap& heap() override { return contents_.heap().heap(); }
  gpumem_region_t handle() const override { return handle_; }
  LabelId label() const override { return label_; }
  Address allocate(Request& request, const Shortage& shortage,
                   const TrackedStream& stream) override;
  void on_free(size_t blocks) noexcept override;
  void record_use(const TrackedStream& stream) override;

 private:
  class Pin;

  void begin_visit(const TrackedStream& stream, Access access) override;
  void end_visit() noexcept override;
  Address grow(Request& request, const Shortage& shortage);
  void wait_for_work();
  void bring_back(const StreamRef* stream, Access access);
  bool bring_back_some(Effort effort);

  // The caller holds `mutex_`.
  void require_handle(gpumem_region_t handle) const;
  void requeue() noexcept;
  bool is_finished() { return released_work_.poll() && recorded_work_.poll() && arrival_.poll(); }

  void tell(trace::RegionAction action, uint64_t stream_id, uint64_t bytes = 0,
            uint64_t extra = 0) const noexcept;

  RegionCommons& commons_;
  std::mutex moving_;
  RegionContents contents_;

  std::mutex mutex_;
  Published<gpumem_region_t> handle_;
  Published<LabelId> label_;
  uint64_t flags_ = 0;
  EvictionQueue::Rank rank_{};
  uint32_t acquires_ = 0;
  uint32_t pins_ = 0;        // acquires and visits that are under way
  uint32_t prefetches_ = 0;  // under way
  // All its pages are on the device, or queued to be, and none is about to leave.
  bool is_whole_ = true;
  bool is_writable_ = false;  // by some acquire since it was last without any
  bool is_discarded_ = false;
  std::atomic<bool> is_retired_{false};
  EventSet released_work_;
  EventSet recorded_work_;  // copies and recorded uses, which no acquire waits for
  EventSet arrival_;        // of the pages that came back last

  EvictionQueue::Ticket ticket_{*this};
  RegionList::Link with_frees_link_{*this};
  RegionList::Link destroyed_link_{*this};
  RegionList::Link vacant_link_{*this};
};

}  // namespace gpumem::internal
