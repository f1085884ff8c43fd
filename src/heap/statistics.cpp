#include "heap/statistics.hpp"

#include <algorithm>

namespace gpumem::internal {
namespace {

using Standing = HeapList::Standing;

// Programs poll the figures while they work, so reading them must not hold the heaps for long. It
// looks at this many holes of each heap that could hold a page, and at this many smaller ones in
// all.
constexpr size_t kMostHolesRead = 512;

struct Tally {
  Counts counts;
  std::vector<Span> proven_holes;
  size_t small_holes_left = kMostHolesRead;
};

// The caller holds the books mutex.
void add_heap(Heap& heap, Tally& tally, gpumem_stats_t& stats) {
  const std::lock_guard lock(heap);
  heap.release_finished(kMostHolesRead);
  const Counts own = heap.counts();
  tally.counts += own;
  const size_t freed = heap.arena().bytes() - own.held_bytes;
  stats.cached_bytes += freed;

  const Epoch proven = heap.timeline()->proven();
  size_t read_bytes = 0;
  size_t proven_bytes = 0;
  const auto read = [&](Span part, Epoch freed_at) {
    read_bytes += part.bytes();
    if (freed_at > proven) return;
    tally.proven_holes.push_back(part);
    proven_bytes += part.bytes();
  };
  size_t large_holes_left = kMostHolesRead;
  const auto may_read = [&](const Block& hole) {
    size_t& left = hole.size >= kHugePage ? large_holes_left : tally.small_holes_left;
    return left > 0 && left-- > 0;
  };
  for (const Zone zone : kSharedZones) {
    heap.arena().free_blocks_largest_first(zone, [&](const Block& hole) {
      if (!may_read(hole)) return false;
      hole.free.for_each_part(hole.span(), proven, read);
      return true;
    });
  }
  size_t reusable = heap.arena().free_bytes();
  if (const SizeClasses* const classes = heap.size_classes()) {
    reusable += classes->bytes();
    classes->for_each([&](const Block& block) {
      if (!may_read(block)) return false;
      read(block.span(), block.taken.freed_at);
      return true;
    });
  }
  // The holes that were not read are pending unless the latest free of all is proven.
  if (heap.last_freed_at() <= proven) proven_bytes += reusable - read_bytes;
  stats.pending_bytes += freed - proven_bytes;
  stats.graph_bytes += heap.timeline()->is_held_by_graph() ? freed - proven_bytes
                                                           : heap.waiting().bytes_in(Wait::never);
}

size_t bytes_in_whole_pages(std::vector<Span> holes, const AddressSpace& space) {
  std::sort(holes.begin(), holes.end(),
            [](Span one, Span other) { return one.begin < other.begin; });
  size_t bytes = 0;
  for (auto hole = holes.begin(); hole != holes.end();) {
    Span run = *hole;
    while (++hole != holes.end() && hole->begin == run.end) run.end = hole->end;
    space.for_each_page_in(run, [&](Span page) { bytes += page.bytes(); });
  }
  return bytes;
}

// Reserved bytes come from the address space, and live and cached ones from the heaps. They agree
// because nothing passes between those without the books mutex.
void add_pool(Pool& pool, gpumem_stats_t& stats) {
  const std::lock_guard books(pool.books_mutex);
  Tally tally;
  Counts& counts = tally.counts;
  for (Heap* const heap : pool.heaps.list.listed(Standing::parked, &counts))
    add_heap(*heap, tally, stats);
  add_heap(pool.idle_heap, tally, stats);
  stats.cached_bytes += counts.held_bytes - counts.live_bytes;
  const AddressSpace& space = pool.pager.space();
  stats.idle_bytes += bytes_in_whole_pages(std::move(tally.proven_holes), space);

  const std::lock_guard lock(pool.dedicated.heap());
  const DedicatedBlocks::Figures dedicated = pool.dedicated.figures();
  const Counts dedicated_counts = pool.dedicated.heap().counts();
  counts += dedicated_counts;
  stats.cached_bytes += dedicated.mapped_bytes - dedicated_counts.live_bytes;
  stats.idle_bytes += dedicated.idle_bytes;
  stats.pending_bytes += dedicated.pending_bytes;
  stats.graph_bytes += dedicated.graph_bytes;
  stats.reserved_bytes += space.mapped_bytes() + dedicated.mapped_bytes;
  stats.segments += space.pages() + dedicated.pages;
  stats.live_bytes += counts.live_bytes;
  stats.live_blocks += counts.live_blocks;
  stats.allocations += counts.allocations;
}

void add_regions(const Evictor::Figures& regions, gpumem_stats_t& stats) {
  stats.region_bytes += regions.device_bytes;
  stats.live_bytes += regions.device_bytes;
  stats.reserved_bytes += regions.device_bytes;
  stats.evicted_bytes += regions.evicted_bytes;
  stats.segments += regions.pages;
  stats.live_blocks += regions.live_blocks;
  stats.allocations += regions.allocations;
}

// Visits the heaps whose counts may be changing, and returns the counts of the others.
template <class Visit>
Counts for_each_busy_heap(Pool& pool, Visit visit) {
  Counts unlisted;
  const std::lock_guard books(pool.books_mutex);
  for (Heap* const heap : pool.heaps.list.listed(Standing::parked, &unlisted)) visit(*heap);
  visit(pool.dedicated.heap());
  return unlisted;
}

}  // namespace

gpumem_stats_t read_stats(Directory& directory, Kind kind, int device) {
  gpumem_stats_t stats{};
  size_t device_bytes = 0;
  directory.for_each_memory(device, [&](ContextMemory& memory) {
    add_pool(memory.pool(kind), stats);
    add_regions(memory.pool(kind).region_figures(), stats);
    device_bytes = memory.context().properties().total_bytes;
  });
  if (device_bytes == 0) device_bytes = directory.driver().properties(device).total_bytes;
  stats.stranded_bytes = stats.cached_bytes - stats.pending_bytes - stats.idle_bytes;

  const DeviceBooks& books = directory.books(device);
  const Ledger& ledger = books.ledgers[kind];
  // The peaks are read a moment later, and that of live bytes is a little high; see LiveAccount.
  stats.peak_reserved_bytes = std::max(ledger.peak_reserved(), stats.reserved_bytes);
  stats.peak_live_bytes =
      std::min(std::max(ledger.peak_live(), stats.live_bytes), stats.peak_reserved_bytes);
  stats.limit_bytes = limit_of(kind, ledger, directory.settings(), device_bytes);
  stats.device_waits = books.device_waits;
  return stats;
}

size_t live_bytes(Directory& directory, Kind kind, int device) {
  size_t bytes = 0;
  directory.for_each_memory(device, [&](ContextMemory& memory) {
    const Counts unlisted = for_each_busy_heap(memory.pool(kind), [&](Heap& heap) {
      const std::lock_guard lock(heap);
      bytes += heap.counts().live_bytes;
    });
    bytes += unlisted.live_bytes + memory.pool(kind).region_figures().device_bytes;
  });
  return bytes;
}

void reset_peaks(Directory& directory, int device) {
  directory.for_each_memory(device, [](ContextMemory& memory) {
    for (Pool& pool : memory.pools())
      for_each_busy_heap(pool, std::mem_fn(&Heap::report_live_bytes));
  });
  for (Ledger& ledger : directory.books(device).ledgers) ledger.reset_peaks();
}

}  // namespace gpumem::internal
