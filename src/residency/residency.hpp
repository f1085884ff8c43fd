// Pinning callers' own memory, and steering managed memory.
#pragma once

#include <map>

#include "heap/directory.hpp"

namespace gpumem::internal {

class Residency {
 public:
  explicit Residency(Directory& directory) : directory_(directory) {}

  void pin(Address range, size_t bytes);
  void unpin(Address range);
  // `device` is an ordinal or GPUMEM_HOST.
  void prefetch(Address range, size_t bytes, int device, Stream handle);
  void advise(Address range, size_t bytes, gpumem_advice_t advice, int device);

 private:
  Directory& directory_;
  std::mutex mutex_;
  std::map<Address, Context*> pinned_;
};

}  // namespace gpumem::internal
