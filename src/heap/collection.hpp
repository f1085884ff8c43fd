// How idle memory passes between heaps: collected from any heap into the pool's idle heap, and from
// there to the heap that needs it. No page is mapped or unmapped here.
#pragma once

#include "heap/pool.hpp"

namespace gpumem::internal {

// For all of these, the caller holds no lock but perhaps the pool's growth mutex.

// Serves a request from memory that the pool has, if a search of bounded cost finds some. If not,
// `out_backlog` says what pending memory the search came across.
Address reuse(Heap& heap, Request& request, Backlog& out_backlog);

// Gives a heap the idle addresses that follow one of its blocks, so that it can grow by `bytes`.
void refill_after(const BlockView& block, size_t bytes);

// Collects the idle memory that could be part of a free page, from the largest `most_blocks` holes
// of one heap or of every heap. True if another call may find more with no further free, as events
// complete.
bool collect_for_pages(Heap& heap, size_t most_blocks = SIZE_MAX);
bool collect_for_pages(Pool& pool, size_t most_blocks = SIZE_MAX);

}  // namespace gpumem::internal
