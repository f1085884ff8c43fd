#include "heap/region_heap.hpp"

#include "base/vectors.hpp"

namespace gpumem::internal {
namespace {

// A region's blocks come and go together, so small ones may share pages with large ones.
constexpr Zone kZone = Zone::large;

Heap::Fit fit_in(Block* hole, const Request& request) {
  const Span place = hole ? place_in(hole->span(), kZone, request.size, request.alignment) : Span{};
  return {place.is_empty() ? nullptr : hole, place};
}

}  // namespace

Address RegionHeap::reuse(Request& request, const Timeline* asker) {
  constexpr size_t kMostBlocks = 256;
  const auto from_a_hole = [&]() -> Address {
    const Heap::Fit fit =
        fit_in(heap_.arena().find(kZone, request.size, request.alignment), request);
    return fit.hole ? heap_.allocate_at(fit, request) : 0;
  };
  std::unique_lock lock(heap_);
  heap_.flush();
  if (const Address address = asker ? heap_.allocate_from_waiting(request, *asker) : 0)
    return address;
  if (const Address address = from_a_hole()) return address;
  if (heap_.waiting().bytes() == 0) return 0;
  lock.unlock();
  heap_.poll(kMostBlocks);
  lock.lock();
  heap_.release_finished(kMostBlocks);
  return from_a_hole();
}

std::vector<Address> RegionHeap::live_blocks() {
  std::vector<Address> blocks;
  const std::lock_guard lock(heap_);
  heap_.arena().for_each([&](const Block& block) {
    if (block.state == Block::State::live) blocks.push_back(block.address);
  });
  return blocks;
}

void RegionHeap::release_freed_blocks() {
  const std::lock_guard lock(heap_);
  heap_.release_all_waiting();
}

std::vector<RegionHeap::Page> RegionHeap::pages() {
  std::vector<Page> pages;
  pages.reserve(pages_.size());
  for (const auto& [begin, page] : pages_)
    pages.push_back({{begin, begin + page.bytes}, {}, page.is_mapped});
  heap_.poll(SIZE_MAX);
  const std::lock_guard lock(heap_);
  heap_.release_finished(SIZE_MAX);
  heap_.flush();
  // A block that is freed but waits is kept too, since a graph may still read it.
  auto first = pages.begin();
  heap_.arena().for_each([&](const Block& block) {
    if (block.state == Block::State::free) return;
    while (first != pages.end() && first->span.end <= block.address) ++first;
    for (auto page = first; page != pages.end() && page->span.begin < block.end(); ++page) {
      const Span part = block.span().clipped_to(page->span);
      page->used = {page->used.is_empty() ? part.begin : page->used.begin, part.end};
    }
  });
  return pages;
}

FenceSet RegionHeap::fences_in_reach(Wait reach) {
  FenceSet fences;
  const std::lock_guard lock(heap_);
  heap_.waiting().add_fences_in_reach(reach, fences);
  return fences;
}

// The one that takes the fewest new bytes.
RegionHeap::Site RegionHeap::find_site(const Request& request) {
  std::optional<Site> best;
  const std::lock_guard lock(heap_);
  const auto consider = [&](Span gap, Span range) {
    const Block* const before =
        gap.begin > range.begin && !gap.is_empty() ? heap_.arena().last_before(gap.begin) : nullptr;
    const bool has_hole = before && before->state == Block::State::free;
    const Address begin = align_up(has_hole ? before->address : gap.begin, request.alignment);
    const Address end = std::max(round_up(begin + request.size, kHugePage), gap.begin + kHugePage);
    if (end <= gap.end && (!best || end - gap.begin < best->gap.bytes()))
      best = {{gap.begin, end}, range, gap.end};
  };
  for (const Span range : ranges_) {
    Address reached = range.begin;
    for (auto page = pages_.lower_bound(reached); page != pages_.end() && page->first < range.end;
         ++page) {
      consider({reached, page->first}, range);
      reached = page->first + page->second.bytes;
    }
    consider({reached, range.end}, range);
  }
  return best.value_or(Site{{0, round_up(request.size, kHugePage)}, {}, 0});
}

// Programs may have thousands of small regions, so the first range is short. Each next one is as
// long as all before it.
Span RegionHeap::add_range(size_t least) {
  size_t wanted = kLargestPage;
  for (const Span range : ranges_) wanted += range.bytes();
  reserve_one_more(ranges_);
  const Span range = pool_.source.reserve(std::min(wanted, 32 * GiB), least);
  if (range.is_empty()) return {};
  Cleanup undo([&] { pool_.source.unreserve(range); });
  pool_.heaps.table.add_range(range, pool_);
  undo.dismiss();
  return ranges_.emplace_back(range);
}

void RegionHeap::count(const Backing& page, bool is_added) noexcept {
  const size_t bytes = is_added ? page.bytes : -page.bytes;
  (page.is_mapped ? mapped_bytes_ : unmapped_bytes_) += bytes;
  (page.is_mapped ? sums_.mapped_bytes : sums_.unmapped_bytes) += bytes;
  if (page.is_mapped) {
    is_added ? sums_.mapped_pages += 1 : sums_.mapped_pages -= 1;
    is_added ? sums_.account.add(page.bytes) : sums_.account.remove(page.bytes);
  } else if (is_watched(kTraceWatcher)) {
    observe(event_of(trace::Type::evicted, pool_.context().device(), GPUMEM_KIND_DEVICE,
                     sums_.unmapped_bytes));
  }
}

bool RegionHeap::add_page(Span page, bool starts_range) {
  std::map<Address, Backing> fresh{{page.begin, {page.bytes(), true}}};
  if (!pool_.source.map(page)) return false;
  Cleanup undo([&] { pool_.source.unmap(page); });
  std::unique_lock lock(heap_);
  heap_.prepare(kZone);
  undo.dismiss();
  heap_.unclaim(heap_.add(page, kZone, starts_range, 0));
  lock.unlock();
  count(fresh.begin()->second, true);
  pages_.merge(fresh);
  return true;
}

Address RegionHeap::grow(Request& request) {
  // Fewer and larger pages move faster, so they grow with the region.
  const size_t there_is = pool_.source.usable_bytes();
  const size_t usual =
      round_down(std::min({mapped_bytes_ / 8, there_is / 128, kLargestPage}), kHugePage);
  // Other threads may take from the hole as it grows, so each round looks for the site again.
  for (;;) {
    const Site site = find_site(request);
    if (site.range.is_empty()) {
      if (add_range(site.gap.bytes()).is_empty()) return 0;
      continue;
    }
    const Address begin = site.gap.begin;
    const size_t least = std::min(site.gap.bytes(), kLargestPage);
    const size_t wanted = std::min(usual, site.end_of_room - begin);
    const bool starts_range = begin == site.range.begin;
    const bool has_page = (wanted > least && add_page({begin, begin + wanted}, starts_range)) ||
                          add_page({begin, begin + least}, starts_range);
    if (!has_page) return 0;
    const std::lock_guard lock(heap_);
    const Heap::Fit fit = fit_in(hole_around({begin, begin + least}), request);
    if (fit.hole) return heap_.allocate_at(fit, request);
  }
}

bool RegionHeap::map(Span page) {
  Backing& backing = pages_.at(page.begin);
  GPUMEM_ASSERT(!backing.is_mapped);
  if (!pool_.source.map(page)) return false;
  count(backing, false);
  backing.is_mapped = true;
  count(backing, true);
  return true;
}

void RegionHeap::unmap(Span page) noexcept {
  const std::lock_guard growing(pool_.growth_mutex);
  Backing& backing = pages_.find(page.begin)->second;
  GPUMEM_ASSERT(backing.is_mapped);
  count(backing, false);
  backing.is_mapped = false;
  count(backing, true);
  pool_.source.unmap(page);
}

// The caller holds the heap's lock.
Block* RegionHeap::hole_around(Span page) {
  Block* found = nullptr;
  heap_.arena().free_blocks_largest_first(kZone, [&](Block& hole) {
    if (hole.span().contains(page)) found = &hole;
    return !found && hole.size >= kHugePage;
  });
  return found;
}

bool RegionHeap::remove(Span page) {
  const std::lock_guard growing(pool_.growth_mutex);
  {
    const std::lock_guard lock(heap_);
    Block* const hole = hole_around(page);
    if (!hole) return false;
    heap_.prepare(kZone);
    heap_.remove(heap_.claim(*hole, page));
  }
  pool_.heaps.table.forget_small_blocks(page);
  const Backing backing = pages_.extract(page.begin).mapped();
  count(backing, false);
  if (backing.is_mapped) pool_.source.unmap(page);
  return true;
}

void RegionHeap::remove_pages() noexcept {
  const std::lock_guard growing(pool_.growth_mutex);
  for (const auto& [begin, page] : std::exchange(pages_, {})) {
    count(page, false);
    if (page.is_mapped) pool_.source.unmap({begin, begin + page.bytes});
  }
}

bool RegionHeap::remove_ranges() {
  GPUMEM_ASSERT(pages_.empty());
  const std::lock_guard growing(pool_.growth_mutex);
  {
    const std::lock_guard lock(heap_);
    if (heap_.counts().live_blocks > 0) return false;
    heap_.flush();
    std::vector<Block*> blocks;
    heap_.arena().for_each([&](Block& block) { blocks.push_back(&block); });
    for (Block* const block : blocks) {
      heap_.prepare(kZone);
      heap_.remove(heap_.claim(*block, block->span()));
    }
  }
  for (const Span range : std::exchange(ranges_, {})) {
    pool_.heaps.table.forget_small_blocks(range);
    pool_.heaps.table.remove_range(range, pool_);
    pool_.source.unreserve(range);
  }
  return true;
}

// The books stay as they are, since the page source ignores all later calls to unmap.
void RegionHeap::on_context_lost() noexcept {
  for (const auto& [begin, page] : pages_) {
    if (page.is_mapped) pool_.source.unmap({begin, begin + page.bytes});
  }
}

}  // namespace gpumem::internal
