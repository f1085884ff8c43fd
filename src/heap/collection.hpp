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

// Collects all the idle memory of one heap, or of every heap, that could be part of a free page.
// True if more may come once some events complete.
bool collect_for_pages(Heap& heap);
bool collect_for_pages(Pool& pool);

}  // namespace gpumem::internal
