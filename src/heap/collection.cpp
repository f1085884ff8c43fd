#include "heap/collection.hpp"

namespace gpumem::internal {
namespace {

// These bound the pause of one cold allocation. What they leave out is found by the next one.
constexpr size_t kHeapsPerRound = 64;
constexpr size_t kBlocksPerHeap = 256;

// Returns the free block that `part` is now in. The caller holds the books mutex and both locks.
Block& transfer(Block& hole, Span part, Heap& to) {
  Heap& from = Heap::of(hole);
  from.prepare(hole.zone);
  to.prepare(hole.zone);
  return *to.unclaim(to.take_over(from.claim(hole, part)));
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

// One pass over some heaps.
struct Harvest {
  size_t most_blocks;  // of each zone of each heap
  bool spares_busy_heaps = false;
  bool has_moved = false;
  Backlog backlog{};  // of the heaps that stay active; the list knows the others'
};

// Small holes that pass from heap to heap leave each one's blocks scattered among the others', and
// then most of their allocations are cold. So while the pool may grow, a well-filled heap keeps
// them.
bool is_busy(const Heap& heap) {
  const size_t live = heap.counts().live_bytes;
  return live >= 8 * MiB && heap.arena().free_bytes() < live / 2;
}

// Moves the idle parts of a heap's largest free blocks to the idle heap. The caller holds the books
// mutex and both locks.
void give_up_idle(Heap& heap, Harvest& harvest) {
  const Epoch proven = heap.timeline()->proven();
  if (!heap.may_have_idle(proven)) return;
  const bool keeps_small = harvest.spares_busy_heaps && is_busy(heap);
  if (!keeps_small) heap.flush();
  bool has_moved = false;
  bool has_seen_all = true;
  std::vector<Block*> holes;
  for (const Zone zone : kSharedZones) {
    if (zone == Zone::small && keeps_small) continue;
    holes.clear();
    heap.arena().free_blocks_largest_first(zone, [&](Block& hole) {
      holes.push_back(&hole);
      return holes.size() < harvest.most_blocks;
    });
    has_seen_all &= holes.size() < harvest.most_blocks;
    for (Block* const hole : holes) {
      hole->free.for_each_part(hole->span(), proven, [&](Span part, Epoch freed_at) {
        if (freed_at > proven) return;
        transfer(*hole, part, heap.pool().idle_heap);
        has_moved = true;
      });
    }
  }
  harvest.has_moved |= has_moved;
  if (!keeps_small && (has_seen_all || !has_moved)) heap.on_searched(proven);
}

// The caller holds the books mutex.
void collect(Heap& heap, Harvest& harvest) {
  const std::lock_guard idle_lock(heap.pool().idle_heap);
  const std::lock_guard lock(heap);
  heap.release_finished(harvest.most_blocks);
  give_up_idle(heap, harvest);
  if (!heap.try_to_deactivate()) harvest.backlog += heap.backlog(false);
}

// Makes what it can of the heap's own freed blocks reusable, and returns what is left.
Backlog settle(Heap& heap) {
  heap.poll(kBlocksPerHeap);
  const std::lock_guard lock(heap);
  heap.activate();
  heap.release_finished(kBlocksPerHeap);
  heap.flush();
  return heap.backlog(true);
}

}  // namespace

Address reuse(Heap& heap, Request& request, Backlog& out_backlog) {
  Pool& pool = heap.pool();
  out_backlog = settle(heap);
  {
    const std::lock_guard books(pool.books_mutex);
    if (const Address address = allocate_or_refill(heap, request)) return address;
  }
  HeapList& list = pool.heaps.list;
  list.wake_after_wait(pool.clock);
  Harvest harvest{kBlocksPerHeap};
  harvest.spares_busy_heaps =
      !pool.heaps.is_tight && pool.bound.room_to_grow(request.size) >= kHugePage;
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
  } while (left > 0 && harvest.has_moved);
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

Backlog collect_from(Heap& heap) {
  heap.poll(SIZE_MAX);
  Harvest harvest{SIZE_MAX};
  const std::lock_guard books(heap.pool().books_mutex);
  collect(heap, harvest);
  return harvest.backlog;
}

Backlog collect_all(Pool& pool) {
  HeapList& list = pool.heaps.list;
  list.wake_after_wait(pool.clock);
  Backlog backlog;
  for (Heap* const heap : list.listed(HeapList::Standing::active)) backlog += collect_from(*heap);
  backlog += list.dormant_backlog();
  return backlog;
}

}  // namespace gpumem::internal
