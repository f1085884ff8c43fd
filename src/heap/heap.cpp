#include "heap/heap.hpp"

#include <algorithm>
#include <utility>

namespace gpumem::internal {

using Standing = HeapList::Standing;

Heap::Heap(HeapCommons& commons, const std::shared_ptr<Timeline>& timeline, Role role,
           RegionOwner* region)
    : role_(role),
      commons_(commons),
      timeline_(*timeline),
      // A region is in the ledger by its pages.
      account_(region ? nullptr : &commons.ledger),
      // A heap that starts as active, without being on that list, never tries to join it.
      entry_{*this, {role == Role::nobodys ? Standing::active : Standing::unlisted}},
      shared_timeline_(timeline),
      region_(region) {}

Block& Heap::require_live(const BlockView& view) {
  Block& block = *view.block;
  if (block.state != Block::State::live || view.begin - block.address >= block.size)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p was freed during the call", pointer_to(view.begin));
  return block;
}

FenceSet& Heap::fences_for(Block& block) {
  if (!block.taken.fences) block.taken.fences = new FenceSet;
  return *block.taken.fences;
}

// Returns the epoch of the block's last work on the heap's own timeline. A failure changes nothing.
Epoch Heap::close_fences(Block& block, const Ending& ending) {
  const bool is_own = ending.last.timeline.get() == &timeline_;
  if (!is_own && !ending.last.has_passed()) fences_for(block);
  if (FenceSet* const fences = block.taken.fences) {
    if (ending.is_finished) fences->drop_open_fences(timeline_.clock());
    fences->close(is_own ? Fence{} : ending.last);
  }
  if (is_own) return ending.last.epoch;
  // A graph may still be launched, so its heap's blocks stay behind the earliest epoch there is.
  return ending.is_finished ? Epoch{timeline_.is_of_graph()} : timeline_.now();
}

// Queues a freed block if the heap may not reuse it yet, and says whether it did.
bool Heap::wait_if_needed(Block& block) noexcept {
  last_freed_at_ = std::max(last_freed_at_, block.taken.freed_at);
  const bool has_reached = timeline_.has_reached(block.taken.freed_at);
  if (!has_reached && !is_stream_ordered()) {
    waiting_.add(block, WaitingBlocks::kForOwnTimeline);
    return true;
  }
  if (const Wait wait = block.taken.fences ? block.taken.fences->wait_needed() : Wait::none;
      wait != Wait::none) {
    waiting_.add(block, wait);
    return true;
  }
  delete std::exchange(block.taken.fences, nullptr);
  if (has_reached) searched_at_ = kNotSearched;
  return false;
}

bool Heap::free(Block& block, Address address, const Ending& ending) {
  const std::lock_guard lock(lock_);
  if (block.state != Block::State::live || block.address != address) return false;
  take_back(block, close_fences(block, ending));
  if (!timeline_.will_reach(block.taken.freed_at)) unproven_.on_free(block.size);
  // A queue uses the field that says where the block is listed.
  BlockTable::Slot& slot = *block.listed_in;
  if (wait_if_needed(block)) {
    BlockTable::erase(block, slot);
  } else {
    make_reusable(block);
  }
  decide_on_proof();
  return true;
}

std::optional<BlockView> Heap::view(Block& block, Address address, const Timeline* asker) {
  const std::lock_guard lock(lock_);
  if (block.state != Block::State::live || address - block.address >= block.size)
    return std::nullopt;
  const auto follows = [&](const Timeline* timeline) {
    return timeline == &timeline_ ||
           (block.taken.fences && block.taken.fences->is_open_on(timeline));
  };
  const bool is_sync = timeline_.is_of_graph() || follows(commons_.all_streams.get());
  // A capture's block awaits no other stream if that capture frees it.
  const bool covers_asker = is_sync && !timeline_.is_of_graph() && asker && !asker->is_of_graph() &&
                            &asker->clock() == &timeline_.clock();
  return BlockView{this,
                   &block,
                   block.address,
                   block.taken.bytes,
                   size_t{1} << block.alignment_log2,
                   block.zone == Zone::dedicated,
                   is_sync,
                   covers_asker || follows(asker)};
}

void Heap::add_fence(const BlockView& view, const Fence& fence) {
  const std::lock_guard lock(lock_);
  fences_for(require_live(view)).add(fence);
}

FenceSet Heap::fences_of(const BlockView& view) {
  const std::lock_guard lock(lock_);
  const FenceSet* const fences = require_live(view).taken.fences;
  return fences ? *fences : FenceSet();
}

bool Heap::resize(const BlockView& view, size_t bytes, const Fence& last) {
  const std::lock_guard lock(lock_);
  Block& block = require_live(view);
  const size_t before = block.taken.bytes;
  const bool is_own = last.timeline.get() == &timeline_;
  // Only then is the stream's order enough to hand bytes over, either way.
  const bool is_exclusive = is_own && is_stream_ordered() && !block.taken.fences;
  if (!is_own && !view.follows_asker) fences_for(block).add({last.timeline, Fence::kOpen});

  if (block.zone != Zone::dedicated) {
    const bool is_whole = block.zone == Zone::whole_chunk;
    const size_t size = Request(bytes, view.alignment).size;
    if (bytes > before && block.has_stale_tail) return false;
    if (size > block.size && (is_whole || !extend(block, size, is_exclusive))) return false;
    if (size < block.size && !is_whole) shrink(block, size, last);
    if (bytes < before && !is_exclusive) block.has_stale_tail = bytes < block.size;
  }
  activate();
  account_.remove(align_up(before, kUnit));
  account_.add(align_up(block.taken.bytes = bytes, kUnit));
  return true;
}

// The tail becomes a block of its own with the same fences, and is freed.
void Heap::shrink(Block& block, size_t size, const Fence& last) {
  arena_.prepare_to_cut();
  BlockTable::Slot& slot = commons_.table.prepare({block.address, block.address + size});
  Block as_if_freed = block;
  as_if_freed.taken.fences = block.taken.fences ? new FenceSet(*block.taken.fences) : nullptr;
  Cleanup undo([&] { delete as_if_freed.taken.fences; });
  const Epoch freed_at = close_fences(as_if_freed, {last});
  undo.dismiss();

  BlockTable::erase(block);
  Block& tail = arena_.split(block, block.address + size);
  BlockTable::insert(block, slot);
  tail.taken = {tail.size, as_if_freed.taken.fences, freed_at};
  held_bytes_ -= tail.size;
  unproven_.on_free(tail.size);
  if (!wait_if_needed(tail)) merge(tail);
  decide_on_proof();
}

bool Heap::extend(Block& block, size_t size, bool may_be_pending) {
  const Span more{block.end(), block.address + size};
  if (block.right->state == Block::State::cached) flush();
  Block& hole = *block.right;
  if (hole.state != Block::State::free || !hole.span().contains(more)) return false;
  if (!may_be_pending && !timeline_.has_reached(hole.free.within(more).latest)) return false;
  arena_.prepare_to_cut();
  BlockTable::Slot& slot = commons_.table.prepare({block.address, more.end});

  unproven_.on_reuse(more.bytes(), arena_.take(hole, more).taken.freed_at);
  BlockTable::erase(block);
  arena_.join_right(block);
  BlockTable::insert(block, slot);
  held_bytes_ += more.bytes();
  return true;
}

FenceSet Heap::withhold(Block& block, const Ending& ending) {
  const std::lock_guard lock(lock_);
  GPUMEM_ASSERT(block.state == Block::State::live);
  // Everything that can fail comes first. The free closes this fence as it does the others.
  fences_for(block).add({shared_timeline_, Fence::kOpen});
  FenceSet& fences = *block.taken.fences;
  if (ending.last.timeline.get() == &timeline_) {
    fences.close(ending.last);
  } else {
    close_fences(block, ending);
  }
  const std::unique_ptr<FenceSet> taken(std::exchange(block.taken.fences, nullptr));
  take_back(block, 0);
  BlockTable::erase(block);
  block.state = Block::State::claimed;
  withheld_bytes_ += block.size;
  return std::move(*taken);
}

void Heap::restore(Block& block) noexcept {
  const std::lock_guard lock(lock_);
  withheld_bytes_ -= block.size;
  unclaim(block);
}

void Heap::on_proof_sought() {
  const std::lock_guard lock(lock_);
  unproven_.on_proof_sought(timeline_.now(), allocations_, commons_.allowances);
  wants_proof_.set(false);
}

void Heap::poll(size_t most) {
  timeline_.poll();
  std::vector<std::shared_ptr<Timeline>> running;
  std::unique_lock lock(lock_);
  for (const Wait queue : WaitingBlocks::kForFences) {
    const Block* block = waiting_.in(queue).front();
    for (size_t left = most; block && left > 0; --left, block = block->next) {
      for (const Fence& fence : block->taken.fences->fences()) {
        const bool is_repeat = !running.empty() && running.back() == fence.timeline;
        if (!is_repeat && fence.timeline->has_running_events()) running.push_back(fence.timeline);
      }
    }
  }
  lock.unlock();
  std::sort(running.begin(), running.end());
  running.erase(std::unique(running.begin(), running.end()), running.end());
  for (const std::shared_ptr<Timeline>& timeline : running) timeline->poll();
}

bool Heap::change_owner(uint64_t owner_id) {
  const std::lock_guard lock(lock_);
  if (owner_id == kNoOwner && arena_.bytes() > 0) return false;
  owner_id_.set(owner_id);
  allocations_by_earlier_owners_ = allocations_;
  unproven_.on_new_owner();
  return true;
}

void Heap::report_live_bytes() {
  const std::lock_guard lock(lock_);
  account_.report();
}

void Heap::on_context_lost(bool are_addresses_kept) {
  const std::lock_guard lock(lock_);
  account_.close();
  set_handle(nullptr);
  if (are_addresses_kept) return;
  arena_.for_each([&](const Block& block) {
    if (block.state == Block::State::live || block.state == Block::State::cached)
      BlockTable::erase(block);
  });
}

Address Heap::allocate_from_waiting(Request& request, const Timeline& asker) {
  constexpr size_t kMostTries = 32;
  Block* best = nullptr;
  for (const Wait queue : {Wait::event, Wait::device}) {
    Block* block = waiting_.in(queue).front();
    for (size_t left = kMostTries; block && left > 0; --left, block = block->next) {
      const bool fits = block->size >= request.size && block->address % request.alignment == 0;
      if (fits && (!best || block->size < best->size) && block->taken.fences->await_only(asker))
        best = block;
    }
  }
  if (!best) return 0;
  const Span place{best->address, best->address + request.size};
  arena_.prepare_to_cut();
  BlockTable::Slot& slot = commons_.table.prepare(place);
  waiting_.remove(*best);
  if (place.end < best->end()) {
    Block& rest = arena_.split(*best, place.end);
    rest.taken = {rest.size, best->taken.fences, best->taken.freed_at};
    if (!wait_if_needed(rest)) merge(rest);
  } else {
    delete best->taken.fences;
  }
  BlockTable::insert(*best, slot);
  return hand_out(*best, request);
}

void Heap::release_finished(size_t most) noexcept {
  const auto look_at = [&](Block& block) {
    waiting_.remove(block);
    const bool is_waiting = wait_if_needed(block);
    if (!is_waiting) merge(block);
    return is_waiting;
  };
  const IntrusiveList<Block>& own = waiting_.in(WaitingBlocks::kForOwnTimeline);
  for (size_t left = most;
       left > 0 && own.front() && timeline_.has_reached(own.front()->taken.freed_at); --left) {
    look_at(*own.front());
  }
  // A block that still waits goes to the back, so the next call starts with others.
  for (const Wait queue : WaitingBlocks::kForFences) {
    size_t patience = most / 8;
    for (size_t left = std::min(most, waiting_.in(queue).size()); left > 0 && patience > 0; --left)
      patience -= look_at(*waiting_.in(queue).front());
  }
}

void Heap::release_all_waiting() noexcept {
  for (const Wait queue : {Wait::event, Wait::device}) {
    while (Block* const block = waiting_.in(queue).front()) {
      waiting_.remove(*block);
      delete block->taken.fences;
      merge(*block);
    }
  }
}

void Heap::flush() noexcept {
  if (classes_)
    classes_->flush([&](Block& block) {
      BlockTable::erase(block);
      merge(block);
    });
}

Block& Heap::claim(Block& block, Span part) {
  if (block.state == Block::State::waiting) {
    waiting_.remove(block);
    return block;
  }
  arena_.prepare_to_cut();
  return arena_.take(block, part);
}

Block* Heap::unclaim(Block& claim) noexcept {
  GPUMEM_ASSERT(claim.state == Block::State::claimed);
  activate();
  return wait_if_needed(claim) ? nullptr : &merge(claim);
}

void Heap::join_claims(Block& left) noexcept {
  const Block& right = *left.right;
  GPUMEM_ASSERT(right.state == Block::State::claimed && !left.taken.fences && !right.taken.fences);
  left.taken.freed_at = std::max(left.taken.freed_at, right.taken.freed_at);
  arena_.join_right(left);
}

Block& Heap::add(Span span, Zone zone, bool starts_range, Epoch freed_at) noexcept {
  activate();
  Block& claim = arena_.add(span, zone, starts_range);
  claim.taken.freed_at = freed_at;
  return claim;
}

void Heap::remove(Block& claim) noexcept {
  GPUMEM_ASSERT(claim.state == Block::State::claimed);
  delete claim.taken.fences;
  arena_.remove(claim);
}

Block& Heap::take_over(Block& claim) {
  Heap& giver = of(claim);
  GPUMEM_ASSERT(&giver != this && giver.timeline_.has_reached(claim.taken.freed_at));
  GPUMEM_ASSERT(!claim.taken.fences || claim.taken.fences->have_passed());
  giver.prepare(claim.zone);
  prepare(claim.zone);
  Block& taken = add(claim.span(), claim.zone, claim.starts_range, 0);
  giver.remove(claim);
  return taken;
}

Backlog Heap::backlog(bool is_asking) const {
  if (timeline_.is_held_by_graph()) return {};
  Backlog backlog;
  const auto add_queue = [&](Wait queue) {
    backlog.bytes += waiting_.bytes_in(queue);
    backlog.blocks += waiting_.in(queue).size();
  };
  const Block* const oldest = waiting_.in(WaitingBlocks::kForOwnTimeline).front();
  if (oldest && !timeline_.has_reached(oldest->taken.freed_at))
    add_queue(WaitingBlocks::kForOwnTimeline);
  if (!is_asking && !may_have_idle(timeline_.proven()))
    backlog.bytes += arena_.bytes() - held_bytes_ - withheld_bytes_ - waiting_.bytes();
  backlog.unprovable_bytes =
      (timeline_.has_running_events() ? 0 : backlog.bytes) + waiting_.bytes_in(Wait::device);
  add_queue(Wait::event);
  add_queue(Wait::device);
  return backlog;
}

bool Heap::try_to_deactivate() noexcept {
  if (arena_.bytes() == held_bytes_) {
    account_.report();
    unproven_.on_emptied(commons_.allowances);
    commons_.list.deactivate(entry_, Standing::unlisted, counts(), {});
    return true;
  }
  const auto may_gain = [&] {
    const Block* const oldest = waiting_.in(WaitingBlocks::kForOwnTimeline).front();
    // Other timelines do not tell this heap when they move.
    return may_have_idle(timeline_.proven()) || timeline_.has_running_events() ||
           waiting_.awaits_other_timelines() ||
           (oldest && timeline_.has_reached(oldest->taken.freed_at));
  };
  if (may_gain()) return false;
  const Backlog left = backlog(false);
  commons_.list.deactivate(entry_, left.bytes ? Standing::dormant : Standing::parked, {}, left);
  // Proof that came just before the change found the heap still active, and woke nobody.
  if (!may_gain()) return true;
  activate();
  return false;
}

void Heap::validate() const {
  arena_.validate();
  Counts counted;
  size_t waiting_bytes = 0;
  arena_.for_each([&](const Block& block) {
    if (block.state == Block::State::waiting) waiting_bytes += block.size;
    const bool is_live = block.state == Block::State::live;
    if (is_live) counted += {align_up(block.taken.bytes, kUnit), block.size, 1, 0};
    if (is_live || block.state == Block::State::cached)
      GPUMEM_VERIFY(commons_.table.starting_at(block.address) == &block);
    if (block.state == Block::State::free && !is_stream_ordered())
      GPUMEM_VERIFY(timeline_.has_reached(block.free.within(block.span()).latest));
    GPUMEM_VERIFY(commons_.table.pool_at(block.address) == &commons_.pool);
  });
  GPUMEM_VERIFY(counted.live_bytes == account_.bytes() && counted.held_bytes == held_bytes_);
  GPUMEM_VERIFY(counted.live_blocks == live_blocks_ && waiting_bytes == waiting_.bytes());
  GPUMEM_VERIFY(is_listed() || arena_.bytes() == held_bytes_);
}

}  // namespace gpumem::internal
