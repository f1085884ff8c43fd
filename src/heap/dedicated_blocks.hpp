// A pool's growable, shareable and imported blocks. Each has a range to itself, whose pages never
// move. They are blocks of a heap all the same, so that they are found, fenced and freed as any is.
#pragma once

#include "heap/heap.hpp"
#include "pages/dedicated_range.hpp"

namespace gpumem::internal {

// What it holds changes only under both of the pool's mutexes, so either is enough to read it.
// Unless a call says otherwise, the caller holds the growth mutex and no other lock.
class DedicatedBlocks {
 public:
  using Role = DedicatedRange::Role;

  struct Figures {
    size_t mapped_bytes = 0;
    size_t pages = 0;
    size_t idle_bytes = 0;
    size_t pending_bytes = 0;
    size_t graph_bytes = 0;
  };

  DedicatedBlocks(HeapCommons& commons, const std::shared_ptr<Timeline>& ended, PageSource& source,
                  std::mutex& books_mutex)
      : commons_(commons),
        source_(source),
        books_mutex_(books_mutex),
        heap_(commons, ended, Heap::Role::nobodys) {}

  // Thread-safe.
  Heap& heap() { return heap_; }
  void on_free() { may_have_unused_ = true; }
  bool may_have_unused() const { return may_have_unused_; }

  // Zero if there is no room. `fd` is for an import.
  Address allocate(Role role, Request& request, size_t max_bytes, int fd);
  // The pages beyond the new size go once `tail_fences` have passed. False if there is no room.
  bool resize(const BlockView& block, size_t bytes, const Fence& last, const FenceSet& tail_fences);
  // Unmaps what is freed and finished. True if more will be once some events complete.
  bool release_unused();
  void on_context_lost() noexcept;

  // These three take the books mutex, and need no other.
  struct Facts {
    Role role;
    size_t max_bytes;
    size_t mapped_bytes;
  };
  Facts facts_of(const BlockView& block);
  // The pages of freed blocks that are not finished, other than a graph's.
  Backlog backlog();
  // The fences of the unused pages that a wait of at most `reach` would free.
  FenceSet fences_in_reach(Wait reach);

  // The caller holds the books mutex and the heap's lock.
  Figures figures() const;

 private:
  struct Entry {
    std::unique_ptr<DedicatedRange> range;
    Block* block = nullptr;
    FenceSet tail_fences{};
    // The range's figures, as of the last time that both mutexes were held.
    size_t mapped_bytes = 0;
    size_t pages = 0;
  };

  Entry& entry_of(const BlockView& block);
  void publish(Entry& entry) noexcept;
  std::unique_ptr<DedicatedRange> remove_a_finished_one() noexcept;

  HeapCommons& commons_;
  PageSource& source_;
  std::mutex& books_mutex_;
  Heap heap_;
  std::map<Address, Entry> entries_;
  std::map<Address, size_t> shrunk_;  // blocks with a tail, and the bytes that they still need
  std::atomic<bool> may_have_unused_{false};
};

}  // namespace gpumem::internal
