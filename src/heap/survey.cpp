#include "heap/survey.hpp"

#include <algorithm>

namespace gpumem::internal {

Claims::~Claims() {
  for (Block* const claim : blocks) {
    Heap& heap = Heap::of(*claim);
    const std::lock_guard lock(heap);
    heap.unclaim(*claim);
  }
}

Survey::Survey(Heap& asker, const std::vector<Heap*>& others) : asker_(asker) {
  Heap& idle = asker.pool().idle_heap;
  heaps_.reserve(others.size() + 2);
  heaps_.emplace_back(idle);
  if (&asker != &idle) heaps_.emplace_back(asker);
  for (Heap* const other : others) {
    if (other != &asker) heaps_.emplace_back(*other);
  }
}

void Survey::release_finished() {
  for (const std::unique_lock<Heap>& lock : heaps_) lock.mutex()->release_finished(SIZE_MAX);
}

void Survey::list(Block& block) {
  const Heap& heap = Heap::of(block);
  const Timeline& timeline = *heap.timeline();
  if (block.state == Block::State::waiting) {
    // It can be claimed only whole, which a plan without a wait does not do.
    const Wait wait =
        std::max({Wait::event, wait_needed_for(timeline, block.taken.freed_at),
                  block.taken.fences ? block.taken.fences->wait_needed() : Wait::none});
    if (wait != Wait::never) pieces_.push_back({block.span(), &block, wait, false});
    return;
  }
  const bool serves_asker = &heap == &asker_ && heap.is_stream_ordered();
  block.free.for_each_part(block.span(), timeline.proven(), [&](Span part, Epoch freed_at) {
    pieces_.push_back({part, &block, wait_needed_for(timeline, freed_at), serves_asker});
  });
}

void Survey::sort() {
  std::sort(pieces_.begin(), pieces_.end(), [](const FreedPiece& one, const FreedPiece& other) {
    return one.span.begin < other.span.begin;
  });
}

void Survey::list_largest(const Need& need, bool with_waiting) {
  // Enough for one heap to find most ways, and few enough for hundreds of heaps.
  const size_t most_places = std::max<size_t>(128 / heaps_.size(), 4);
  const Block* const gap = asker_.pool().pager.space().find_gap(
      need.zone, round_up(need.size, kHugePage) + kLargestPage);
  for (const std::unique_lock<Heap>& lock : heaps_) {
    Heap& heap = *lock.mutex();
    const Arena& arena = heap.arena();
    // However small, the block before the gap that growth would use is worth growing from.
    Block* const before_gap = gap ? arena.last_before(gap->address) : nullptr;
    if (before_gap && before_gap->state == Block::State::free) list(*before_gap);
    for (const Zone zone : kSharedZones) {
      size_t count = 0;
      size_t bytes = 0;
      arena.free_blocks_largest_first(zone, [&](Block& hole) {
        const bool may_be_a_place = zone == need.zone && ++count <= most_places;
        const bool may_give_pages = hole.size >= kHugePage && bytes / 4 < need.size;
        if (!may_be_a_place && !may_give_pages) return false;
        if (&hole != before_gap) list(hole);
        bytes += hole.size;
        return true;
      });
    }
    if (with_waiting) heap.waiting().for_each([&](Block& block) { list(block); });
  }
  sort();
}

void Survey::list_all(const Need& need) {
  for (const std::unique_lock<Heap>& lock : heaps_) {
    Heap& heap = *lock.mutex();
    heap.flush();
    heap.waiting().for_each([&](Block& block) { list(block); });
    for (const Zone zone : kSharedZones) {
      heap.arena().free_blocks_largest_first(zone, [&](Block& hole) {
        if (hole.size >= std::min(need.size, kHugePage) || !hole.is_between_live_blocks())
          list(hole);
        return true;
      });
    }
  }
  sort();
}

// It goes from the highest address down, because what lies before a cut keeps the descriptor.
template <class Claim>
void Survey::for_each_part(std::vector<Wanted>& wanted, Claim claim) {
  std::sort(wanted.begin(), wanted.end(), [](const Wanted& one, const Wanted& other) {
    return one.span.begin > other.span.begin;
  });
  for (const Wanted& each : wanted) {
    auto piece = std::partition_point(pieces_.begin(), pieces_.end(), [&](const FreedPiece& one) {
      return one.span.begin < each.span.end;
    });
    while (piece != pieces_.begin() && (--piece)->span.end > each.span.begin) {
      each.claims->prepare();
      claim(each, *piece, piece->span.clipped_to(each.span));
    }
  }
}

void Survey::gather(std::vector<Wanted> wanted) {
  for_each_part(wanted, [&](const Wanted& each, const FreedPiece& piece, Span part) {
    GPUMEM_ASSERT(piece.wait == Wait::none || (piece.serves_asker && !each.leaves_asker));
    std::vector<Block*>& claims = each.claims->blocks;
    Heap& heap = Heap::of(*piece.block);
    claims.push_back(&heap.claim(*piece.block, part));
    if (&heap != &asker_) claims.back() = &asker_.take_over(*claims.back());
    const bool continues_span =
        part.end < each.span.end && claims.size() > 1 && claims.end()[-2]->address == part.end;
    if (!continues_span) return;
    asker_.join_claims(*claims.back());
    claims.erase(claims.end() - 2);
  });
}

FenceSet Survey::claim_to_wait(std::vector<Wanted> wanted) {
  FenceSet fences;
  for_each_part(wanted, [&](const Wanted& each, const FreedPiece& piece, Span part) {
    // A waiting block may lie under several of the spans, and the first has claimed all of it.
    if (piece.block->state == Block::State::claimed) return;
    Heap& heap = Heap::of(*piece.block);
    Block& claim = heap.claim(*piece.block, part);
    each.claims->blocks.push_back(&claim);
    if (!piece.serves_asker || each.leaves_asker)
      fences.add({heap.timeline(), claim.taken.freed_at});
    if (claim.taken.fences) fences.add(*claim.taken.fences);
  });
  return fences;
}

}  // namespace gpumem::internal
