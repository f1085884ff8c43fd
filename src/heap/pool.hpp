// One kind of memory in one context: its pages, the heaps that share them, and their locks.
#pragma once

#include <condition_variable>

#include "heap/bound.hpp"
#include "heap/dedicated_blocks.hpp"
#include "heap/pager.hpp"

namespace gpumem::internal {

class ContextMemory;

constexpr size_t kKinds = 3;

// What all of the process's pools have in common.
struct Commons {
  Driver& driver;
  const Settings& settings;
  ThreadPool& threads;
  BlockTable& table;
};

// It only holds the parts. What is done with them is in collection.hpp, growth.hpp and cache.hpp.
class Pool {
 public:
  Pool(ContextMemory& its_memory, ContextClock& its_clock, Kind kind, Ledger& ledger,
       const Commons& commons)
      : memory(its_memory),
        clock(its_clock),
        source(clock.context(), kind, ledger, commons.settings, commons.threads,
               wants_chunks(commons.settings, commons.driver.device_count())),
        bound(source, commons.settings),
        heaps{*this, commons.table, ledger, !source.is_mapped()},
        ended(std::make_shared<Timeline>(clock, Timeline::Of::streams, nullptr)),
        idle_heap(heaps, ended, Heap::Role::nobodys),
        dedicated(heaps, ended, source, books_mutex),
        pager(heaps, source, books_mutex) {
    ended->end();
    for (const Zone zone : kSharedZones) idle_heap.prepare(zone);
    heaps.idle_arena = &idle_heap.arena();
  }

  Context& context() const { return clock.context(); }
  Kind kind() const { return source.kind(); }
  Evictor::Figures region_figures() const {
    const Evictor* const regions = evictor;
    return regions ? regions->figures() : Evictor::Figures{};
  }

  ContextMemory& memory;
  ContextClock& clock;
  PageSource source;
  Bound bound;
  HeapCommons heaps;
  const std::shared_ptr<Timeline> ended;  // for the pool's own heaps, which have no work
  // Free memory that any heap may take. It never has a live block.
  Heap idle_heap;
  DedicatedBlocks dedicated;
  Pager pager;
  // Null until it has had a region.
  std::atomic<Evictor*> evictor{nullptr};

  // Locks are taken in this order, and the heaps' own come last.
  //
  // Held while pages come, move or go, and so across the driver's calls. It is never held in a wait
  // for a fence, but giving back a chunk waits for the device inside the driver.
  std::mutex growth_mutex;
  // Held while addresses pass from one heap to another, and never across a call to the driver.
  std::mutex books_mutex;

  // Under the books mutex: the requests that hold pending memory while they wait for its fences.
  unsigned waiting_requests = 0;
  std::condition_variable wait_ended;
};

}  // namespace gpumem::internal
