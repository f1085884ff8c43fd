// Which addresses a pool has, and which of them have a page behind them. It only keeps the books,
// under its pool's books mutex; the PageSource does the driver's part.
//
// A range is what one call to the driver reserved. It is cut into pages and gaps by an arena, in
// which a gap is a free block and a page a taken one.
#pragma once

#include <numeric>

#include "placement/arena.hpp"

namespace gpumem::internal {

// A page unmaps only whole, so this is the most that one block can keep from going back.
constexpr size_t kLargestPage = 64 * MiB;

class AddressSpace {
 public:
  // The new range is one gap.
  Block& add_range(Span range, Zone zone);
  // Whether it is one gap again.
  bool is_empty(Span range) const;
  void remove_empty_range(Span range) noexcept;

  // Nearly the smallest gap of at least `bytes`, or null.
  Block* find_gap(Zone zone, size_t bytes) const { return arena_.find(zone, bytes); }
  // The gap that follows a page ending at `address`, or precedes one starting there, or null.
  Block* gap_from(Address address) const;
  Block* gap_before(Address address) const;

  // Keeps `part` of a gap for pages to come. vacate() undoes it.
  Block& claim(Block& gap, Span part);
  // Makes the first `bytes` of a claim a page, and returns that. The claim becomes its rest, or
  // null.
  const Block& add_page(Block*& claim, size_t bytes);
  // The page's addresses are a claim again.
  Block& remove_page(Address page) noexcept;
  void vacate(Block& claim) noexcept { arena_.release(claim, 0); }

  // Visits the pages that lie wholly inside `span`, in the order of addresses.
  template <class Visit>
  void for_each_page_in(Span span, Visit visit) const {
    if (span.bytes() < kHugePage) return;
    for (auto page = pages_.lower_bound(span.begin);
         page != pages_.end() && page->second->end() <= span.end; ++page) {
      visit(page->second->span());
    }
  }
  template <class Visit>
  void for_each_range(Visit visit) const {
    for (const auto& [begin, end] : ranges_) visit(Span{begin, end});
  }

  size_t pages() const { return pages_.size(); }
  size_t mapped_bytes(Zone zone) const { return mapped_bytes_[static_cast<size_t>(zone)]; }
  size_t mapped_bytes() const { return std::reduce(mapped_bytes_.begin(), mapped_bytes_.end()); }
  bool is_mapped(Span span) const;
  void validate() const;

 private:
  Arena arena_{this};
  std::map<Address, Address> ranges_;
  std::map<Address, Block*> pages_;
  std::array<size_t, kZones> mapped_bytes_{};
};

}  // namespace gpumem::internal
