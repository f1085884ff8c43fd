// A region's heap, with the ranges and pages that it has to itself. A page stays the heap's while
// it is unmapped, so its blocks keep their addresses and can still be found and freed.
#pragma once

#include "heap/pool.hpp"

namespace gpumem::internal {

// The sums over a pool's regions. They change under its growth mutex, and are read without it.
struct RegionPages {
  explicit RegionPages(Ledger& ledger) : account(&ledger) {}

  // A page on the device counts as live as a whole, since no other heap can have its holes.
  LiveAccount account;
  Published<size_t> mapped_bytes;
  Published<size_t> mapped_pages;
  Published<size_t> unmapped_bytes;
};

// The caller serialises all calls but the first group. Those that change pages take the pool's
// growth mutex, unless they say that the caller holds it.
class RegionHeap {
 public:
  struct Page {
    Span span;
    Span used;  // from its first byte that is not free to its last; may be empty
    bool is_mapped;
  };

  RegionHeap(Pool& pool, RegionPages& sums, RegionOwner& owner)
      : pool_(pool), sums_(sums), heap_(pool.heaps, pool.ended, Heap::Role::nobodys, &owner) {}

  Heap& heap() { return heap_; }
  // Serves a request from the pages that it has, all of which are mapped. Zero if none has room.
  // `asker` is the timeline of the stream that the block is for, or null.
  Address reuse(Request& request, const Timeline* asker);
  std::vector<Address> live_blocks();
  // The fences of the freed blocks that a wait of at most `reach` would make reusable.
  FenceSet fences_in_reach(Wait reach);
  // For a region that has no work: its freed blocks need not wait for their streams' other work.
  void release_freed_blocks();
  size_t mapped_bytes() const { return mapped_bytes_; }
  size_t unmapped_bytes() const { return unmapped_bytes_; }

  // In the order of addresses.
  std::vector<Page> pages();
  // How many bytes grow() would have to map.
  size_t bytes_to_grow(const Request& request) { return find_site(request).gap.bytes(); }
  // For these three the caller holds the growth mutex. Zero or false if there is no room.
  Address grow(Request& request);
  bool map(Span page);
  void on_context_lost() noexcept;

  void unmap(Span page) noexcept;
  // Gives up a page, mapped or not. False if part of it is not free.
  bool remove(Span page);
  // Gives up all pages, and leaves the blocks their addresses.
  void remove_pages() noexcept;
  // Then gives up the addresses too. False, with nothing changed, while a block is live.
  bool remove_ranges();

 private:
  struct Backing {
    size_t bytes;
    bool is_mapped;
  };
  // Addresses without pages, which would make room for a request with the hole before them.
  struct Site {
    Span gap;
    Span range;  // empty if it takes a new one
    Address end_of_room;
  };

  Site find_site(const Request& request);
  Span add_range(size_t least);
  bool add_page(Span page, bool starts_range);
  Block* hole_around(Span page);
  void count(const Backing& page, bool is_added) noexcept;

  Pool& pool_;
  RegionPages& sums_;
  Heap heap_;
  std::vector<Span> ranges_;
  std::map<Address, Backing> pages_;  // changes under the growth mutex
  Published<size_t> mapped_bytes_;
  Published<size_t> unmapped_bytes_;
};

}  // namespace gpumem::internal
