// How much of a device's released regions to evict for one request. The evictors choose which.
#pragma once

#include <functional>

#include "heap/directory.hpp"

namespace gpumem::internal {

// The caller holds no lock.
class Eviction {
 public:
  Eviction(Directory& directory, Pool& pool, size_t bytes)
      : directory_(directory), pool_(pool), bytes_(round_up(bytes, kHugePage)) {}

  size_t evictable_bytes();
  bool has_candidates() { return evictable_bytes() > 0; }
  // Evicts in steps until `attempt` succeeds, and says whether it did. It evicts nothing if even
  // all of the candidates would be too little.
  bool run(const std::function<bool()>& attempt);
  // Where regions keep the device full, evicts enough that the other heaps keep their cache.
  void spare_a_small_cache();
  bool was_host_full() const { return was_host_full_; }

 private:
  template <class Visit>
  void for_each_evictor(Visit visit);
  size_t cached_bytes() const;
  size_t bytes_short();
  size_t evict(size_t bytes, bool may_wait);

  Directory& directory_;
  Pool& pool_;
  const size_t bytes_;
  bool was_host_full_ = false;
};

}  // namespace gpumem::internal
