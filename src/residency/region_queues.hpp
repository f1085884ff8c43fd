// What a pool's regions share: which to evict next, and which have memory to give back.
#pragma once

#include <map>

#include "heap/region_heap.hpp"
#include "residency/host_copy.hpp"

namespace gpumem::internal {

class Region;

// The released regions that have pages on the device, in the order of their eviction. Thread-safe.
// No other lock is taken under its own.
class EvictionQueue {
 public:
  // A priority, and then the time of the last use.
  using Rank = std::pair<int32_t, uint64_t>;
  struct Entry {
    Region* region;
    size_t bytes;
  };
  using Entries = std::map<Rank, Entry>;

  // A region's place. It holds the map's node while it is out, so that no change can fail.
  class Ticket {
   public:
    explicit Ticket(Region& region) : node_(Entries{{{}, {&region, 0}}}.extract(Rank{})) {}

   private:
    friend class EvictionQueue;
    Entries::node_type node_;
    Entries::iterator position_{};
  };

  uint64_t next_time() { return ++time_; }
  size_t bytes() const { return bytes_; }

  // With no bytes, the region leaves the queue.
  void update(Ticket& ticket, Rank rank, size_t bytes) noexcept {
    const std::lock_guard lock(lock_);
    if (!ticket.node_) ticket.node_ = entries_.extract(ticket.position_);
    bytes_ += bytes - std::exchange(ticket.node_.mapped().bytes, bytes);
    ticket.node_.key() = rank;
    if (bytes > 0) ticket.position_ = entries_.insert(entries_.end(), std::move(ticket.node_));
  }

  // The region that follows `rank`, which becomes its own. Null at the end.
  Region* next(Rank& rank) {
    const std::lock_guard lock(lock_);
    const auto found = entries_.upper_bound(rank);
    if (found == entries_.end()) return nullptr;
    rank = found->first;
    return found->second.region;
  }

 private:
  SpinLock lock_;
  Entries entries_;
  Published<size_t> bytes_;
  std::atomic<uint64_t> time_{0};
};

// Regions that await some work, each at most once. Thread-safe, and it never allocates. No other
// lock is taken under its own.
class RegionList {
 public:
  struct Link {
    Region& region;
    bool is_listed = false;
    Link* next = nullptr;
    Link* previous = nullptr;
  };

  void add(Link& link) noexcept {
    const std::lock_guard lock(lock_);
    if (!std::exchange(link.is_listed, true)) links_.push_back(link);
  }
  // Null if there is none.
  Region* take() noexcept {
    const std::lock_guard lock(lock_);
    Link* const first = links_.front();
    if (!first) return nullptr;
    links_.remove(*first);
    first->is_listed = false;
    return &first->region;
  }
  size_t size() {
    const std::lock_guard lock(lock_);
    return links_.size();
  }

 private:
  SpinLock lock_;
  IntrusiveList<Link> links_;
};

struct RegionCommons {
  RegionCommons(Directory& directory, Pool& its_pool, Allocator& allocator, ThreadPool& threads)
      : pool(its_pool),
        reclaimer(allocator.reclaimer()),
        link(directory, pool.context(), allocator, threads),
        pages(pool.source.ledger()) {}

  Pool& pool;
  Reclaimer& reclaimer;
  HostLink link;
  RegionPages pages;
  std::atomic<uint64_t> live_blocks{0};
  std::atomic<uint64_t> allocations{0};

  EvictionQueue released;
  RegionList with_frees;  // and so perhaps with pages that hold no block
  RegionList destroyed;   // with pages or addresses left
  RegionList vacant;      // ready to become new regions
};

}  // namespace gpumem::internal
