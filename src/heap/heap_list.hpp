// A pool's heaps, sorted by whether they may have memory to give. It lets the cold path and the
// statistics pass over any number of streams and graphs that have none.
#pragma once

#include <atomic>
#include <vector>

#include "base/intrusive_list.hpp"
#include "base/spin_lock.hpp"
#include "sync/context_clock.hpp"

namespace gpumem::internal {

class Heap;

// A heap's blocks in callers' hands.
struct Counts {
  size_t live_bytes = 0;
  size_t held_bytes = 0;  // the same with the blocks' padding
  uint64_t live_blocks = 0;
  uint64_t allocations = 0;

  void operator+=(const Counts& more);
  void operator-=(const Counts& less);
};

// Freed memory that the asking heap cannot have yet, other than a graph's.
struct Backlog {
  size_t bytes = 0;
  size_t unprovable_bytes = 0;  // of those, behind no event: only a wait for the device frees them
  size_t blocks = 0;

  void operator+=(const Backlog& more);
  void operator-=(const Backlog& less);
};

// Thread-safe. Its lock is taken under a heap's, and no other is taken under it.
class HeapList {
 public:
  enum class Standing : uint8_t {
    active,    // it may have idle memory now, or after a poll of some event
    dormant,   // it has only pending memory, until its timeline moves or the device is waited for
    parked,    // the same, but a wait for the device would not help
    unlisted,  // all that it has is live, so its counts cannot change without a free
  };

  struct Entry {
    Heap& heap;
    std::atomic<Standing> standing;
    Counts counts{};    // while unlisted
    Backlog backlog{};  // while dormant
    Entry* next = nullptr;
    Entry* previous = nullptr;
  };

  // The caller holds the heap's lock.
  void activate(Entry& entry) noexcept;
  // For a heap whose timeline has moved.
  void wake(Entry& entry) noexcept;
  // The caller holds the books mutex and the heap's lock.
  void deactivate(Entry& entry, Standing standing, const Counts& counts,
                  const Backlog& backlog) noexcept;

  // Activates the dormant heaps if the device has been waited for since the last call.
  void wake_after_wait(const ContextClock& clock) noexcept;
  size_t active_count();
  // Up to `most` active heaps. The next call goes on with the others.
  std::vector<Heap*> next_active(size_t most);
  Backlog dormant_backlog();
  // The heaps of every standing up to `last`. The unlisted ones' counts are added to `unlisted`.
  std::vector<Heap*> listed(Standing last, Counts* unlisted = nullptr);

 private:
  IntrusiveList<Entry>& list_of(Standing standing) { return lists_[static_cast<size_t>(standing)]; }
  void make_active(Entry& entry) noexcept;

  SpinLock lock_;
  IntrusiveList<Entry> lists_[3];
  Counts unlisted_;
  Backlog dormant_;
  Epoch woken_at_ = 0;
};

}  // namespace gpumem::internal
