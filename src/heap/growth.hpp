// Serves a request that no free block fits, by joining holes, moving free pages and mapping new
// ones. In a shortage it also waits for the fences in the way.
#pragma once

#include <functional>

#include "heap/pool.hpp"

namespace gpumem::internal {

struct Effort {
  enum class Scope : uint8_t {
    own_and_idle,  // the largest holes of the asker's heap and the idle heap
    every_heap,    // the largest holes of every heap
    every_hole
  };

  Scope scope = Scope::own_and_idle;
  Wait reach = Wait::none;
};

// The caller holds no lock. Zero if there is no room.
Address grow(Heap& heap, Request& request, Effort effort);

// Makes room for `bytes` of dedicated memory. `take` runs under the growth mutex, and says whether
// it got them.
bool make_room(Pool& pool, size_t bytes, Effort effort, const std::function<bool()>& take);

}  // namespace gpumem::internal
