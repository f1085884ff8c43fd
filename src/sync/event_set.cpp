#include "sync/event_set.hpp"

#include "base/vectors.hpp"

namespace gpumem::internal {

EventSet::~EventSet() {
  remove_if([](const Entry&) { return true; });
}

template <class IsDone>
void EventSet::remove_if(IsDone is_done) {
  for (size_t i = entries_.size(); i-- > 0;) {
    if (!is_done(entries_[i])) continue;
    entries_[i].fence.timeline->clock().put_back(entries_[i].event);
    std::swap(entries_[i], entries_.back());
    entries_.pop_back();
  }
}

void EventSet::add(const TrackedStream& stream) {
  // Queries contend inside the driver, so they wait until there are entries to be rid of.
  constexpr size_t kFewEntries = 8;
  if (entries_.size() >= kFewEntries && is_power_of_two(entries_.size())) poll();
  reserve_one_more(entries_);
  ContextClock& clock = stream.timeline->clock();
  Event const event = clock.take_event();
  Cleanup undo([&] { clock.put_back(event); });
  const Epoch epoch = stream.timeline->advance();
  stream.context().record(event, stream.handle);
  undo.dismiss();
  // The new event comes after the stream's earlier one, and after those that the stream waits for.
  remove_if([&](const Entry& entry) { return entry.precedes(stream.id); });
  entries_.push_back({{stream.timeline, epoch}, event, stream.id, stream.id});
}

void EventSet::precede(const TrackedStream& stream) {
  for (Entry& entry : entries_) {
    if (entry.precedes(stream.id) || entry.fence.has_passed()) continue;
    if (&entry.fence.timeline->clock() != &stream.timeline->clock() &&
        !entry.fence.timeline->clock().context().is_alive())
      continue;
    stream.context().order_after(stream.handle, entry.event);
    entry.follower_id = stream.id;
  }
}

bool EventSet::poll() {
  remove_if([](const Entry& entry) {
    Timeline& timeline = *entry.fence.timeline;
    ContextClock& clock = timeline.clock();
    if (entry.fence.has_passed() || !clock.context().is_alive()) return true;
    if (!clock.driver().is_complete(entry.event)) return false;
    timeline.prove(entry.fence.epoch);
    return true;
  });
  return entries_.empty();
}

}  // namespace gpumem::internal
