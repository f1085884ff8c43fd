// Gives idle pages back to the driver: those above the cache limit, or all that a trim asks for.
#pragma once

#include "heap/pool.hpp"

namespace gpumem::internal {

// Whether some pool may have memory to give back. A free that may not call CUDA only sets it, and
// the next call that may does the work.
extern std::atomic<bool> is_tidy_due;

// Sets that if the pool's cache may be over its limit. It takes no lock, and calls no driver.
void check_cache(Pool& pool) noexcept;

// For the rest, the caller holds no lock. Giving back a chunk waits for the device, so chunks stay
// unless `may_stall`.

// Gives back destroyed regions. It also applies the cache limit and does what release_dedicated()
// does, unless another thread is busy with the pool's pages.
void tidy(Pool& pool, bool may_stall);
// Gives back the pages that dedicated blocks no longer use.
void release_dedicated(Pool& pool);
// Gives back those too, regions' unused pages, idle pages until they add up to `bytes`, and then
// the addresses that have none left.
void release_idle(Pool& pool, size_t bytes, bool may_stall);

}  // namespace gpumem::internal
