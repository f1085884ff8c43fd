// Serves a request that no free block fits, by joining holes, moving free pages and mapping new
// ones. In a shortage it also waits for the fences in the way.
#pragma once

#include <functional>

#include "heap/pool.hpp"

namespace gpumem::internal {

struct Effort {
  // The first try looks only at the largest blocks of the asker and the idle heap, and never waits.
  static Effort first_try() { return {false, Wait::none}; }
  static Effort in_shortage(Wait reach) { return {true, reach}; }

  bool is_thorough;
  Wait reach;
};

// The caller holds no lock. Zero if there is no room.
Address grow(Heap& heap, Request& request, Effort effort);

// Makes room for `bytes` of dedicated memory. `take` runs under the growth mutex, and says whether
// it got them.
bool make_room(Pool& pool, size_t bytes, Effort effort, const std::function<bool()>& take);

}  // namespace gpumem::internal
