#include "heap/collection.hpp"

namespace gpumem::internal {
namespace {

// These bound the pause of one cold allocation. What they leave out is found by the next one.
constexpr size_t kHeapsPerRound = 64;
constexpr size_t kBlocksPerHeap = 256;

// Returns the free block that `part` is now in. The caller holds the books mutex and both locks.
Block& transfer(Block& hole, Span part, Heap& to) {
  Heap& from = Heap::of(hole);
  Block& claim = from.claim(hole, part);
  Cleanup undo([&] { from.unclaim(claim); });
  Block& moved = to.take_over(claim);
  undo.dismiss();
  return *to.unclaim(moved);
}

// Serves a request from the heap or the idle heap, whichever fits better. The caller holds the
// books mutex.
Address allocate_or_refill(Heap& heap, Request& request) {
  Heap& idle = heap.pool().idle_heap;
  const std::lock_guard idle_lock(idle);
  const std::lock_guard lock(heap);
  const Heap::Fit own = heap.find(request);
  const Heap::Fit fit = idle.find(request);
  if (own.hole && (!fit.hole || own.hole->size <= fit.hole->size))
    return heap.allocate_at(own, request);
  if (!fit.hole) return 0;
  // A heap takes more the more it has, so a busy one seldom comes here and a brief one hoards
  // nothing.
  const size_t owned = heap.arena().bytes();
  const size_t extra = align_up(owned / 8 + std::min(owned, 64 * KiB), kCudaAlignment);
  const Span part = Span{fit.place.begin, fit.place.end + extra}.clipped_to(fit.hole->span());
  return heap.allocate_at({&transfer(*fit.hole, part, heap), fit.place}, request);
}

// How hard pressed the pool is for memory.
enum class Pressure : uint8_t { may_grow, at_limit, at_bound, utmost };

Pressure pressure_on(Pool& pool, size_t size) {
  const size_t growth = round_up(size, kHugePage);
  if (pool.heaps.leeway == Leeway::tight) return Pressure::utmost;
  if (pool.bound.room_to_grow(size) < growth) return Pressure::at_bound;
  const ptrdiff_t room = pool.source.ledger().room_under(pool.source.limit());
  return room < static_cast<ptrdiff_t>(growth) ? Pressure::at_limit : Pressure::may_grow;
}

// Holes that pass from heap to heap leave each one's blocks scattered among the others', and then
// most of their allocations are cold. So a heap that is in steady use keeps this much in its
// smallest holes.
size_t bytes_to_keep(const Heap& heap, Pressure pressure) {
  constexpr uint64_t kManyAllocations = 32;
  const bool is_in_steady_use =
      heap.allocations_by_owner() >= kManyAllocations && !heap.timeline()->is_of_graph();
  if (!is_in_steady_use || pressure == Pressure::utmost) return 0;
  const size_t live = heap.counts().live_bytes;
  return pressure == Pressure::at_bound ? live / 8 : live / 4 + 4 * MiB;
}

// One pass over some heaps.
struct Harvest {
  size_t most_blocks;  // of each zone of each heap
  Pressure pressure = Pressure::utmost;
  size_t wanted_size = 0;  // or zero for whatever could be part of a free page
  bool has_moved = false;
  bool may_find_more = false;
  Backlog backlog{};  // of the heaps that stay active; the list knows the others'
};

// Moves the idle parts of a heap's largest free blocks to the idle heap. The caller holds the books
// mutex and both locks.
void give_up_idle(Heap& heap, Harvest& harvest) {
  const Epoch proven = heap.timeline()->proven();
  if (!heap.may_have_idle(proven)) return;
  const size_t keep = bytes_to_keep(heap, harvest.pressure);
  if (keep == 0) heap.flush();
  size_t surplus = excess(heap.arena().free_bytes(), keep);
  bool has_moved = false;
  bool has_left_some = keep > 0;
  bool is_cut_short = false;
  std::vector<Block*> holes;
  for (const Zone zone : kSharedZones) {
    holes.clear();
    size_t seen = 0;
    heap.arena().free_blocks_largest_first(zone, [&](Block& hole) {
      const bool is_needed = harvest.pressure != Pressure::may_grow &&
                             (zone != Zone::small || hole.size >= harvest.wanted_size);
      if (surplus == 0 && !is_needed) return false;
      if (harvest.wanted_size == 0 && hole.size < kHugePage && hole.is_between_live_blocks()) {
        has_left_some = true;
      } else {
        holes.push_back(&hole);
        surplus = excess(surplus, hole.size);
      }
      return ++seen < harvest.most_blocks;
    });
    is_cut_short |= seen == harvest.most_blocks;
    for (Block* const hole : holes) {
      hole->free.for_each_part(hole->span(), proven, [&](Span part, Epoch freed_at) {
        if (freed_at > proven) return;
        transfer(*hole, part, heap.pool().idle_heap);
        has_moved = true;
      });
    }
  }
  harvest.has_moved |= has_moved;
  harvest.may_find_more |= is_cut_short && has_moved;
  if (!has_left_some && !(is_cut_short && has_moved)) heap.on_searched(proven);
}

// The caller holds the books mutex.
void collect(Heap& heap, Harvest& harvest) {
  const std::lock_guard idle_lock(heap.pool().idle_heap);
  const std::lock_guard lock(heap);
  heap.release_finished(harvest.most_blocks);
  give_up_idle(heap, harvest);
  if (heap.try_to_deactivate()) return;
  harvest.backlog += heap.backlog(false);
  harvest.may_find_more |=
      heap.timeline()->has_running_events() || heap.waiting().bytes_in(Wait::event) > 0;
}

// Makes what it can of the heap's own freed blocks reusable, and returns what is left.
Backlog settle(Heap& heap, const Request& request) {
  heap.poll(kBlocksPerHeap);
  const std::lock_guard lock(heap);
  heap.activate();
  heap.release_finished(kBlocksPerHeap);
  if (!heap.find(request).hole) heap.flush();
  return heap.backlog(true);
}

}  // namespace

Address reuse(Heap& heap, Request& request, Backlog& out_backlog) {
  Pool& pool = heap.pool();
  out_backlog = settle(heap, request);
  {
    const std::lock_guard books(pool.books_mutex);
    if (const Address address = allocate_or_refill(heap, request)) return address;
  }
  HeapList& list = pool.heaps.list;
  list.wake_after_wait(pool.clock);
  Harvest harvest{kBlocksPerHeap, pressure_on(pool, request.size), request.size};
  size_t left = list.active_count();
  do {
    harvest.has_moved = false;
    for (Heap* const other : list.next_active(std::min(left, kHeapsPerRound))) {
      if (other == &heap) continue;
      other->poll(kBlocksPerHeap);
      const std::lock_guard books(pool.books_mutex);
      collect(*other, harvest);
      if (const Address address = allocate_or_refill(heap, request)) return address;
    }
    left = excess(left, kHeapsPerRound);
    // A round that finds nothing ends the search, unless growing would break the bound.
  } while (left > 0 && (harvest.has_moved || harvest.pressure >= Pressure::at_bound));
  out_backlog += harvest.backlog;
  out_backlog += list.dormant_backlog();
  return 0;
}

void refill_after(const BlockView& block, size_t bytes) {
  Heap& heap = *block.heap;
  Heap& idle = heap.pool().idle_heap;
  const std::lock_guard books(heap.pool().books_mutex);
  const std::lock_guard idle_lock(idle);
  const std::lock_guard lock(heap);
  if (block.block->state != Block::State::live) return;
  const Block& right = *block.block->right;
  const Address end = right.state == Block::State::free ? right.end() : block.block->end();
  const Span wanted{end, block.block->end() + align_up(bytes, kCudaAlignment)};
  Block* const hole = idle.arena().first_from(end);
  if (!hole || hole->state != Block::State::free || hole->starts_range || wanted.is_empty()) return;
  transfer(*hole, wanted.clipped_to(hole->span()), heap);
}

bool collect_for_pages(Heap& heap, size_t most_blocks) {
  heap.poll(most_blocks);
  Harvest harvest{most_blocks};
  const std::lock_guard books(heap.pool().books_mutex);
  collect(heap, harvest);
  return harvest.may_find_more;
}

bool collect_for_pages(Pool& pool, size_t most_blocks) {
  HeapList& list = pool.heaps.list;
  list.wake_after_wait(pool.clock);
  bool may_find_more = false;
  for (Heap* const heap : list.listed(HeapList::Standing::active))
    may_find_more |= collect_for_pages(*heap, most_blocks);
  return may_find_more;
}

}  // namespace gpumem::internal
