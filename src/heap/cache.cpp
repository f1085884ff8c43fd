#include "heap/cache.hpp"

#include "heap/collection.hpp"
#include "heap/survey.hpp"

namespace gpumem::internal {
namespace {

bool may_be_over_limit(const Pool& pool) {
  const Ledger& ledger = pool.source.ledger();
  const size_t above = excess(ledger.reserved(), pool.bound.cache_limit());
  return above > 0 && above > ledger.live();
}

// Releases the idle heap's pages until `most_bytes` are gone or `keep_bytes` are left. The caller
// holds the growth mutex.
void release_pages(Pool& pool, size_t most_bytes, size_t keep_bytes) {
  Claims pages;
  std::unique_lock books(pool.books_mutex);
  if (Survey survey(pool.idle_heap, {}); pool.idle_heap.arena().bytes() > keep_bytes) {
    survey.list_largest({kAbsurdBytes}, false);
    const std::vector<Span> idle = idle_pages(survey.pieces(), pool.pager.space());
    size_t idle_bytes = 0;
    for (const Span page : idle) idle_bytes += page.bytes();
    std::vector<Survey::Wanted> wanted;
    size_t left = std::min(most_bytes, excess(idle_bytes, keep_bytes));
    for (auto page = idle.begin(); left > 0; left = excess(left, page++->bytes()))
      wanted.push_back({*page, &pages, true});
    survey.gather(std::move(wanted));
  }
  books.unlock();
  pool.pager.remove_pages(pool.idle_heap, pages.blocks);
}

}  // namespace

std::atomic<bool> is_tidy_due{false};

void check_cache(Pool& pool) noexcept {
  if (pool.source.is_mapped() && may_be_over_limit(pool)) is_tidy_due = true;
}

void tidy(Pool& pool, bool may_stall) {
  if (Evictor* const regions = pool.evictor; regions && !regions->release_destroyed())
    is_tidy_due = true;
  const bool is_over = (may_stall || pool.source.is_mapped()) && may_be_over_limit(pool);
  if (!is_over && !pool.dedicated.may_have_unused()) return;
  std::unique_lock growing(pool.growth_mutex, std::defer_lock);
  may_stall ? growing.lock() : (void)growing.try_lock();
  if (!growing || pool.dedicated.release_unused()) is_tidy_due = true;
  if (!growing || !is_over) return;
  // Any call may end up here, so the pause must not grow with the number of holes.
  constexpr size_t kMostHoles = 4096;
  const bool may_find_more = collect_for_pages(pool, kMostHoles);
  release_pages(pool, SIZE_MAX, pool.bound.cache_limit());
  // Nobody hears when an event completes, so later calls have to look again.
  if (may_find_more) check_cache(pool);
}

void release_dedicated(Pool& pool) {
  if (!pool.dedicated.may_have_unused()) return;
  const std::lock_guard growing(pool.growth_mutex);
  pool.dedicated.release_unused();
}

void release_idle(Pool& pool, size_t bytes, bool may_stall) {
  if (Evictor* const regions = pool.evictor) regions->release_unused(Wait::none);
  release_dedicated(pool);
  if (!may_stall && !pool.source.is_mapped()) return;
  const std::lock_guard growing(pool.growth_mutex);
  collect_for_pages(pool);
  release_pages(pool, bytes, 0);
  pool.pager.remove_empty_ranges();
}

}  // namespace gpumem::internal
