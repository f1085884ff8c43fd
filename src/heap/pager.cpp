#include "heap/pager.hpp"

#include <algorithm>

#include "base/vectors.hpp"

namespace gpumem::internal {

// Returns the new range's one gap. The caller holds the books mutex.
Block& Pager::add_range(Span range, Zone zone) {
  commons_.table.add_range(range, commons_.pool);
  Cleanup undo([&] { commons_.table.remove_range(range, commons_.pool); });
  Block& gap = space_.add_range(range, zone);
  undo.dismiss();
  return gap;
}

void Pager::remove_range(Span range) noexcept {
  commons_.table.remove_range(range, commons_.pool);
  space_.remove_empty_range(range);
}

void Pager::ensure_gap(Zone zone, size_t bytes) {
  const size_t least = round_up(bytes, kHugePage);
  if (space_.find_gap(zone, least + kLargestPage)) return;
  // Blocks merge only within a range, so one should hold most programs' large blocks. Much longer
  // reservations fail on some systems.
  const size_t usual = zone == Zone::small ? GiB : 32 * GiB;
  const size_t device = round_up(source_.whole_bytes(), kHugePage);
  const Span range =
      source_.reserve(std::max(std::min(usual, device), least) + 2 * kLargestPage, least);
  if (range.is_empty()) return;
  Cleanup undo([&] { source_.unreserve(range); });
  const std::lock_guard books(books_mutex_);
  add_range(range, zone);
  undo.dismiss();
}

// The caller holds the books mutex and the heap's lock.
Block& Pager::add_to_heap(Heap& heap, Block*& gap, size_t bytes, Epoch freed_at) {
  heap.prepare(gap->zone);
  const Block& page = space_.add_page(gap, bytes);
  return heap.add(page.span(), page.zone, page.starts_range, freed_at);
}

Block* Pager::add_page(Heap& heap, Block*& gap, size_t bytes) {
  const Span page{gap->address, gap->address + bytes};
  if (!source_.map(page)) return nullptr;
  Cleanup undo([&] { source_.unmap(page); });
  const std::lock_guard books(books_mutex_);
  const std::lock_guard lock(heap);
  Block& claim = add_to_heap(heap, gap, bytes, 0);
  undo.dismiss();
  return &claim;
}

Block* Pager::move_page(Heap& heap, Block& page, Block*& gap) {
  GPUMEM_ASSERT(heap.is_stream_ordered() && page.size <= gap->size);
  reserve_one_more(old_addresses_);
  const Span second{gap->address, gap->address + page.size};
  if (!source_.map_again(page.span(), second.begin)) return nullptr;
  Cleanup undo([&] { source_.unmap_old_address(second); });
  const std::lock_guard books(books_mutex_);
  const std::lock_guard lock(heap);
  // The new address inherits the fence, because it shows the same bytes.
  const Epoch freed_at = page.taken.freed_at;
  Block& claim = add_to_heap(heap, gap, page.size, freed_at);
  undo.dismiss();
  old_addresses_.push_back({&space_.remove_page(page.address), {heap.timeline(), freed_at}});
  heap.remove(page);
  return &claim;
}

void Pager::vacate(Block& gap) noexcept {
  // After the loss of a context, the driver may have given the addresses to another pool.
  if (commons_.table.pool_at(gap.address) == &commons_.pool)
    commons_.table.forget_small_blocks(gap.span());
  const std::lock_guard books(books_mutex_);
  space_.vacate(gap);
}

Block* Pager::add_chunk(Heap& heap, Zone zone, size_t bytes) {
  const Span chunk = source_.allocate_chunk(bytes);
  if (chunk.is_empty()) return nullptr;
  Cleanup free_chunk([&] { source_.free_chunk(chunk); });
  const std::lock_guard books(books_mutex_);
  Block& range = add_range(chunk, zone);
  Cleanup forget_range([&] { remove_range(chunk); });
  Block* gap = &space_.claim(range, chunk);
  Cleanup vacate_gap([&] { space_.vacate(*gap); });
  const std::lock_guard lock(heap);
  Block& claim = add_to_heap(heap, gap, bytes, 0);
  vacate_gap.dismiss();
  forget_range.dismiss();
  free_chunk.dismiss();
  return &claim;
}

void Pager::remove_page(Heap& heap, Block& page) {
  const Span span = page.span();
  std::unique_lock books(books_mutex_);
  {
    const std::lock_guard lock(heap);
    GPUMEM_ASSERT(heap.timeline()->has_reached(page.taken.freed_at));
    heap.prepare(page.zone);
    heap.remove(page);
  }
  Block& gap = space_.remove_page(span.begin);
  books.unlock();
  vacate(gap);
  if (source_.is_mapped()) return source_.unmap(span);
  // The driver may give a chunk's addresses to another pool at once, so the books come first.
  books.lock();
  remove_range(span);
  books.unlock();
  source_.free_chunk(span);
}

void Pager::remove_pages(Heap& heap, std::vector<Block*>& pages) {
  // This comes first, because removing a page that still has an old address frees no memory.
  unmap_old_addresses();
  for (; !pages.empty(); pages.pop_back()) remove_page(heap, *pages.back());
}

void Pager::unmap_old_addresses() noexcept {
  const auto unmap_if_unused = [&](const OldAddress& old) {
    if (!old.fence.has_passed()) return false;
    source_.unmap_old_address(old.claim->span());
    vacate(*old.claim);
    return true;
  };
  old_addresses_.erase(
      std::remove_if(old_addresses_.begin(), old_addresses_.end(), unmap_if_unused),
      old_addresses_.end());
}

void Pager::remove_empty_ranges() {
  std::vector<Span> empty;
  space_.for_each_range([&](Span range) {
    if (space_.is_empty(range)) empty.push_back(range);
  });
  for (const Span range : empty) {
    std::unique_lock books(books_mutex_);
    remove_range(range);
    books.unlock();
    source_.unreserve(range);
  }
}

// Mapped memory outlives its context, so it is unmapped. Its addresses stay reserved while a block
// has them, so that a stale pointer cannot come to mean another block.
void Pager::on_context_lost() noexcept {
  unmap_old_addresses();
  space_.for_each_range([&](Span range) {
    if (source_.is_mapped())
      space_.for_each_page_in(range, [&](Span page) { source_.unmap(page); });
    if (!source_.outlives_context()) commons_.table.remove_range(range, commons_.pool);
  });
}

}  // namespace gpumem::internal
