// Puts memory behind a heap's addresses, moves it, and takes it away: the one place where a pool's
// address space, its heaps and the driver change together.
#pragma once

#include "heap/heap.hpp"
#include "pages/address_space.hpp"
#include "pages/page_source.hpp"

namespace gpumem::internal {

// For every call, the caller holds the pool's growth mutex and no other lock. Pages pass in and out
// as claims of the heap. A call that finds no room returns null, and one that fails changes
// nothing.
class Pager {
 public:
  Pager(HeapCommons& commons, PageSource& source, std::mutex& books_mutex)
      : commons_(commons), source_(source), books_mutex_(books_mutex) {}

  // It changes only under both of the pool's mutexes, so either is enough to read it.
  AddressSpace& space() { return space_; }

  // Tries to have a gap that takes `bytes` and one page more.
  void ensure_gap(Zone zone, size_t bytes);
  // These two use up the start of `gap`, which is claimed in the address space.
  Block* add_page(Heap& heap, Block*& gap, size_t bytes);
  // The heap's stream may still be using `page`, so it keeps its old address until then.
  Block* move_page(Heap& heap, Block& page, Block*& gap);
  void vacate(Block& gap) noexcept;
  Block* add_chunk(Heap& heap, Zone zone, size_t bytes);
  // For idle pages or chunks, which it takes off the list. Even for none, it unmaps the old
  // addresses of moved pages whose fences have passed.
  void remove_pages(Heap& heap, std::vector<Block*>& pages);

  void remove_empty_ranges();
  void on_context_lost() noexcept;

 private:
  struct OldAddress {
    Block* claim;
    Fence fence;
  };

  void remove_page(Heap& heap, Block& page);
  void unmap_old_addresses() noexcept;
  Block& add_range(Span range, Zone zone);
  void remove_range(Span range) noexcept;
  Block& add_to_heap(Heap& heap, Block*& gap, size_t bytes, Epoch freed_at);

  HeapCommons& commons_;
  PageSource& source_;
  std::mutex& books_mutex_;
  AddressSpace space_;
  std::vector<OldAddress> old_addresses_;
};

}  // namespace gpumem::internal
