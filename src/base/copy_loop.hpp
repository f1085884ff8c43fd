// The inner loops that move bytes between a caller's memory and staging memory.
#pragma once

#include "base/bytes.hpp"

namespace gpumem::internal {

enum class CopyLoop : uint8_t {
  cached,     // memcpy
  streaming,  // writes past the cache, where the CPU can; memcpy elsewhere
  demoting    // writes to the cache that the cores share, where the device's reads find it
};

// Whether this CPU has the instruction that makes the demoting loop worth using.
bool can_demote();

void copy_bytes(CopyLoop loop, Address dst, Address src, size_t bytes) noexcept;

}  // namespace gpumem::internal
