#include "heap/heap_list.hpp"

#include <mutex>

namespace gpumem::internal {

void Counts::operator+=(const Counts& more) {
  *this = {live_bytes + more.live_bytes, held_bytes + more.held_bytes,
           live_blocks + more.live_blocks, allocations + more.allocations};
}

void Counts::operator-=(const Counts& less) {
  *this = {live_bytes - less.live_bytes, held_bytes - less.held_bytes,
           live_blocks - less.live_blocks, allocations - less.allocations};
}

void Backlog::operator+=(const Backlog& more) {
  *this = {bytes + more.bytes, unprovable_bytes + more.unprovable_bytes, blocks + more.blocks};
}

void Backlog::operator-=(const Backlog& less) {
  *this = {bytes - less.bytes, unprovable_bytes - less.unprovable_bytes, blocks - less.blocks};
}

void HeapList::make_active(Entry& entry) noexcept {
  const Standing before = entry.standing.exchange(Standing::active);
  if (before == Standing::active) return;
  before == Standing::unlisted ? unlisted_ -= entry.counts : list_of(before).remove(entry);
  if (before == Standing::dormant) dormant_ -= entry.backlog;
  list_of(Standing::active).push_back(entry);
}

void HeapList::activate(Entry& entry) noexcept {
  const std::lock_guard lock(lock_);
  make_active(entry);
}

void HeapList::wake(Entry& entry) noexcept {
  const auto is_asleep = [&] {
    const Standing standing = entry.standing;
    return standing == Standing::dormant || standing == Standing::parked;
  };
  if (!is_asleep()) return;
  const std::lock_guard lock(lock_);
  if (is_asleep()) make_active(entry);
}

void HeapList::deactivate(Entry& entry, Standing standing, const Counts& counts,
                          const Backlog& backlog) noexcept {
  const std::lock_guard lock(lock_);
  make_active(entry);
  list_of(Standing::active).remove(entry);
  entry.standing = standing;
  entry.counts = counts;
  entry.backlog = backlog;
  standing == Standing::unlisted ? unlisted_ += counts : list_of(standing).push_back(entry);
  if (standing == Standing::dormant) dormant_ += backlog;
}

void HeapList::wake_after_wait(const ContextClock& clock) noexcept {
  const std::lock_guard lock(lock_);
  if (woken_at_ == clock.proven()) return;
  woken_at_ = clock.proven();
  while (Entry* const entry = list_of(Standing::dormant).front()) make_active(*entry);
}

size_t HeapList::active_count() {
  const std::lock_guard lock(lock_);
  return list_of(Standing::active).size();
}

std::vector<Heap*> HeapList::next_active(size_t most) {
  const std::lock_guard lock(lock_);
  IntrusiveList<Entry>& active = list_of(Standing::active);
  std::vector<Heap*> heaps(std::min(most, active.size()));
  for (Heap*& heap : heaps) {
    Entry& entry = *active.front();
    active.remove(entry);
    active.push_back(entry);
    heap = &entry.heap;
  }
  return heaps;
}

Backlog HeapList::dormant_backlog() {
  const std::lock_guard lock(lock_);
  return dormant_;
}

std::vector<Heap*> HeapList::listed(Standing last, Counts* unlisted) {
  const std::lock_guard lock(lock_);
  std::vector<Heap*> heaps;
  for (const IntrusiveList<Entry>* list = lists_; list <= &list_of(last); ++list) {
    for (const Entry* entry = list->front(); entry; entry = entry->next)
      heaps.push_back(&entry->heap);
  }
  if (unlisted) *unlisted += unlisted_;
  return heaps;
}

}  // namespace gpumem::internal
