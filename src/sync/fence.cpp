#include "sync/fence.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "driver/profiler.hpp"

namespace gpumem::internal {

Wait wait_needed_for(const Timeline& timeline, Epoch epoch) {
  if (timeline.has_reached(epoch)) return Wait::none;
  if (timeline.is_held_by_graph()) return Wait::never;
  return timeline.will_reach(epoch) ? Wait::event : Wait::device;
}

Fence* FenceSet::find(const Timeline* timeline) {
  for (Fence& fence : fences_) {
    if (fence.timeline.get() == timeline) return &fence;
  }
  return nullptr;
}

void FenceSet::add(const Fence& fence) {
  if (fence.has_passed()) return;
  if (Fence* const known = find(fence.timeline.get())) {
    known->epoch = std::max(known->epoch, fence.epoch);
    return;
  }
  // Or a block that lives for long would collect a fence from every stream that ever used it.
  fences_.erase(std::remove_if(fences_.begin(), fences_.end(),
                               [](const Fence& each) { return each.has_passed(); }),
                fences_.end());
  fences_.push_back(fence);
}

void FenceSet::add(const FenceSet& others) {
  for (const Fence& fence : others.fences_) add(fence);
}

bool FenceSet::is_open_on(const Timeline* timeline) const {
  return std::any_of(fences_.begin(), fences_.end(), [&](const Fence& fence) {
    return fence.timeline.get() == timeline && fence.epoch == Fence::kOpen;
  });
}

void FenceSet::close(const Fence& last) {
  Fence* const known = find(last.timeline.get());
  if (known && known->epoch == Fence::kOpen) {
    known->epoch = last.epoch;
  } else {
    add(last);
  }
  for (Fence& fence : fences_) {
    if (fence.epoch == Fence::kOpen) fence.epoch = fence.timeline->now();
  }
}

void FenceSet::drop_open_fences(const ContextClock& clock) noexcept {
  for (Fence& fence : fences_) {
    const bool is_meant = &fence.timeline->clock() == &clock && !fence.timeline->is_of_graph();
    if (is_meant && fence.epoch == Fence::kOpen) fence.epoch = 0;
  }
}

bool FenceSet::have_passed() const { return wait_needed() == Wait::none; }

bool FenceSet::poll() const {
  return std::all_of(fences_.begin(), fences_.end(), [](const Fence& each) { return each.poll(); });
}

bool FenceSet::await_only(const Timeline& timeline) const {
  return std::all_of(fences_.begin(), fences_.end(), [&](const Fence& each) {
    return each.timeline.get() == &timeline || each.has_passed();
  });
}

Wait FenceSet::wait_needed() const {
  Wait longest = Wait::none;
  for (const Fence& fence : fences_)
    longest = std::max(longest, wait_needed_for(*fence.timeline, fence.epoch));
  return longest;
}

void FenceSet::wait() const {
  for (const Fence& fence : fences_) {
    const Wait needed = wait_needed_for(*fence.timeline, fence.epoch);
    GPUMEM_ASSERT(needed != Wait::never && fence.epoch != Fence::kOpen);
    ContextClock& clock = fence.timeline->clock();
    if (needed != Wait::device) continue;
    clock.context().is_alive() ? clock.wait_sparing_captures() : fence.timeline->end();
  }
  if (have_passed()) return;
  // Blocking on an event would not do: its stream may record it again, behind later work.
  const ProfilerRange range("wait for a fence");
  for (Backoff backoff; !poll();) backoff.wait();
}

}  // namespace gpumem::internal
