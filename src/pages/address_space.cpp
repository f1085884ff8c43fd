#include "pages/address_space.hpp"

namespace gpumem::internal {
namespace {

Block* if_gap(Block* block) { return block->state == Block::State::free ? block : nullptr; }

}  // namespace

Block& AddressSpace::add_range(Span range, Zone zone) {
  arena_.prepare(zone);
  ranges_[range.begin] = range.end;
  return arena_.release(arena_.add(range, zone, true), 0).hole;
}

bool AddressSpace::is_empty(Span range) const {
  const Block* const gap = if_gap(arena_.first_from(range.begin));
  return gap && gap->end() == range.end;
}

// Taking and removing a whole run cuts nothing, so neither needs preparing.
void AddressSpace::remove_empty_range(Span range) noexcept {
  GPUMEM_ASSERT(is_empty(range));
  arena_.remove(arena_.take(*arena_.first_from(range.begin), range));
  ranges_.erase(range.begin);
}

Block* AddressSpace::gap_from(Address address) const {
  if (address % kHugePage) return nullptr;
  const auto after = pages_.lower_bound(address);
  if (after == pages_.begin()) return nullptr;
  const Block& page = *std::prev(after)->second;
  return page.end() == address ? if_gap(page.right) : nullptr;
}

Block* AddressSpace::gap_before(Address address) const {
  if (address % kHugePage) return nullptr;
  const auto page = pages_.find(address);
  return page == pages_.end() ? nullptr : if_gap(page->second->left);
}

Block& AddressSpace::claim(Block& gap, Span part) {
  GPUMEM_ASSERT(part.begin % kHugePage == 0 && part.end % kHugePage == 0);
  arena_.prepare_to_cut();
  return arena_.take(gap, part);
}

const Block& AddressSpace::add_page(Block*& claim, size_t bytes) {
  arena_.prepare_to_cut();
  Block& page = *claim;
  pages_[page.address] = &page;
  claim = bytes < page.size ? &arena_.split(page, page.address + bytes) : nullptr;
  mapped_bytes_[static_cast<size_t>(page.zone)] += page.size;
  return page;
}

Block& AddressSpace::remove_page(Address page) noexcept {
  const auto entry = pages_.extract(page);
  GPUMEM_ASSERT(!entry.empty());
  mapped_bytes_[static_cast<size_t>(entry.mapped()->zone)] -= entry.mapped()->size;
  return *entry.mapped();
}

bool AddressSpace::is_mapped(Span span) const {
  auto page = pages_.upper_bound(span.begin);
  if (page == pages_.begin()) return false;
  Address reached = span.begin;
  for (--page; page != pages_.end() && page->first <= reached && reached < span.end; ++page)
    reached = page->second->end();
  return reached >= span.end;
}

void AddressSpace::validate() const {
  arena_.validate();
  size_t mapped = 0;
  for (const auto& [address, page] : pages_) {
    GPUMEM_VERIFY(page->address == address && page->state == Block::State::claimed);
    GPUMEM_VERIFY(address % kHugePage == 0 && page->size % kHugePage == 0);
    mapped += page->size;
  }
  size_t reserved = 0;
  for_each_range([&](Span range) { reserved += range.bytes(); });
  GPUMEM_VERIFY(mapped == mapped_bytes() && reserved == arena_.bytes());
}

}  // namespace gpumem::internal
