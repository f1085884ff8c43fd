// Finds the cheapest way to make a hole for a request out of freed memory, gaps in the address
// space and new pages. It changes nothing, and takes no lock.
#pragma once

#include <optional>

#include "heap/request.hpp"
#include "pages/address_space.hpp"

namespace gpumem::internal {

// A stretch of freed memory that is all in one state.
struct FreedPiece {
  Span span;
  Block* block;       // free or waiting, in some heap
  Wait wait;          // until any stream could use it
  bool serves_asker;  // at once, by the order of the asker's stream
};

struct Need {
  size_t size;
  size_t alignment = kUnit;
  // The dedicated zone needs no place, only room for `size` new bytes.
  Zone zone = Zone::dedicated;
};

struct Terms {
  Wait reach;          // pieces that need a longer wait are left alone
  ptrdiff_t room;      // how far the limit and the device let reserved memory grow
  size_t wanted_room;  // how far the bound does, which gives way if no page can move
  size_t page_bytes;   // new memory comes in at least this step, where there is room for it
  bool has_gaps;       // pages can be mapped anywhere; otherwise new memory is a chunk
  bool may_release;
  bool may_mix_zones;
};

// The new bytes of a place are filled by the moved pages first, and then by new ones.
struct Plan {
  Span place{};  // empty if the new memory brings its own addresses
  size_t new_bytes = 0;
  Block* gap = nullptr;
  Span fill{};                 // the part of `gap` that gets pages
  std::vector<Span> released;  // pages that go back to the driver first
  std::vector<Span> moved;     // pages that are pending on the asker's stream
};

// `pieces` are in the order of addresses. Empty if the request cannot be served on these terms.
std::optional<Plan> make_plan(const std::vector<FreedPiece>& pieces, const AddressSpace& space,
                              const Need& need, const Terms& terms);

// The pages that hold nothing but idle pieces, those that are missed least first.
std::vector<Span> idle_pages(const std::vector<FreedPiece>& pieces, const AddressSpace& space);

}  // namespace gpumem::internal
