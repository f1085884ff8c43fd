#include "heap/dedicated_blocks.hpp"

namespace gpumem::internal {

DedicatedBlocks::Entry& DedicatedBlocks::entry_of(const BlockView& block) {
  const auto found = entries_.find(block.begin);
  if (found == entries_.end())
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p was freed during the call", pointer_to(block.begin));
  return found->second;
}

void DedicatedBlocks::publish(Entry& entry) noexcept {
  const std::lock_guard books(books_mutex_);
  entry.mapped_bytes = entry.range->mapped_bytes();
  entry.pages = entry.range->pages();
}

Address DedicatedBlocks::allocate(Role role, Request& request, size_t max_bytes, int fd) {
  // It is made apart, so that a failure destroys the range after the locks below are released.
  std::map<Address, Entry> fresh;
  std::unique_ptr<DedicatedRange> reserved = DedicatedRange::reserve(source_, role, max_bytes);
  if (!reserved) return 0;
  const Span span = reserved->span();
  Entry& entry = fresh[span.begin];
  entry.range = std::move(reserved);
  if (role == Role::imported) entry.range->map_import(fd);
  if (!entry.range->map_up_to(request.bytes)) return 0;
  publish(entry);

  commons_.table.add_range(span, commons_.pool);
  Cleanup undo([&] { commons_.table.remove_range(span, commons_.pool); });
  const std::lock_guard books(books_mutex_);
  const std::lock_guard lock(heap_);
  // It covers the cut too, and a block of this size has its slot in the table already.
  heap_.prepare(Zone::dedicated);
  undo.dismiss();
  entry.block = heap_.unclaim(heap_.add(span, Zone::dedicated, true, 0));
  entries_.merge(fresh);
  return heap_.allocate_at({entry.block, span}, request);
}

bool DedicatedBlocks::resize(const BlockView& block, size_t bytes, const Fence& last,
                             const FenceSet& tail_fences) {
  Entry& entry = entry_of(block);
  const size_t mapped = entry.range->mapped_bytes();
  const bool has_tail = round_up(bytes, kHugePage) < mapped;
  std::map<Address, size_t> tail;
  if (has_tail) tail[block.begin] = bytes;
  FenceSet fences = has_tail ? tail_fences : FenceSet();

  if (!entry.range->map_up_to(bytes)) return false;
  publish(entry);
  Cleanup undo([&] {
    entry.range->unmap_beyond(mapped);
    publish(entry);
  });
  const std::lock_guard books(books_mutex_);
  heap_.resize(block, bytes, last);
  undo.dismiss();
  entry.tail_fences = std::move(fences);
  shrunk_.erase(block.begin);
  shrunk_.merge(tail);
  if (has_tail) on_free();
  return true;
}

std::unique_ptr<DedicatedRange> DedicatedBlocks::remove_a_finished_one() noexcept {
  const std::lock_guard books(books_mutex_);
  const std::lock_guard lock(heap_);
  Block* const block = heap_.arena().find(Zone::dedicated, kUnit);
  if (!block) return nullptr;
  const Span span = block->span();
  heap_.remove_range(*block);
  commons_.table.remove_range(span, commons_.pool);
  shrunk_.erase(span.begin);
  return std::move(entries_.extract(span.begin).mapped().range);
}

bool DedicatedBlocks::release_unused() {
  if (!may_have_unused_.exchange(false)) return false;
  Cleanup try_again([&] { on_free(); });
  heap_.poll(SIZE_MAX);
  std::unique_lock lock(heap_);
  heap_.release_finished(SIZE_MAX);
  const bool has_waiting = heap_.waiting().bytes() > 0;
  bool awaits_events = heap_.waiting().bytes_in(Wait::event) > 0;
  lock.unlock();
  while (remove_a_finished_one()) {
  }

  for (auto tail = shrunk_.begin(); tail != shrunk_.end();) {
    Entry& entry = entries_.at(tail->first);
    if (!entry.tail_fences.poll()) {
      awaits_events |= entry.tail_fences.wait_needed() == Wait::event;
      ++tail;
      continue;
    }
    entry.range->unmap_beyond(tail->second);
    publish(entry);
    const std::lock_guard books(books_mutex_);
    entry.tail_fences = {};
    tail = shrunk_.erase(tail);
  }
  if (!has_waiting && shrunk_.empty()) try_again.dismiss();
  return awaits_events;
}

void DedicatedBlocks::on_context_lost() noexcept {
  for (auto& [address, entry] : entries_) entry.range->unmap_beyond(0);
}

DedicatedBlocks::Facts DedicatedBlocks::facts_of(const BlockView& block) {
  const std::lock_guard books(books_mutex_);
  const Entry& entry = entry_of(block);
  return {entry.range->role(), entry.range->max_bytes(), entry.mapped_bytes};
}

Backlog DedicatedBlocks::backlog() {
  const std::lock_guard books(books_mutex_);
  const std::lock_guard lock(heap_);
  Backlog backlog;
  heap_.waiting().for_each([&](const Block& block) {
    const Wait wait = block.taken.fences->wait_needed();
    const size_t bytes = entries_.at(block.address).mapped_bytes;
    if (wait == Wait::event || wait == Wait::device)
      backlog += {bytes, wait == Wait::device ? bytes : 0, 1};
  });
  return backlog;
}

FenceSet DedicatedBlocks::fences_in_reach(Wait reach) {
  FenceSet all;
  const std::lock_guard books(books_mutex_);
  for (const auto& [address, bytes] : shrunk_) {
    const FenceSet& fences = entries_.at(address).tail_fences;
    if (fences.wait_needed() <= reach) all.add(fences);
  }
  const std::lock_guard lock(heap_);
  heap_.waiting().add_fences_in_reach(reach, all);
  return all;
}

DedicatedBlocks::Figures DedicatedBlocks::figures() const {
  Figures figures;
  for (const auto& [address, entry] : entries_) {
    figures.mapped_bytes += entry.mapped_bytes;
    figures.pages += entry.pages;
    const Block& block = *entry.block;
    if (block.state != Block::State::live) {
      (block.state == Block::State::free ? figures.idle_bytes : figures.pending_bytes) +=
          entry.mapped_bytes;
      if (block.state == Block::State::waiting && block.taken.fences->wait_needed() == Wait::never)
        figures.graph_bytes += entry.mapped_bytes;
    } else if (!entry.tail_fences.have_passed()) {
      figures.pending_bytes += entry.mapped_bytes - round_up(block.taken.bytes, kHugePage);
    }
  }
  return figures;
}

}  // namespace gpumem::internal
