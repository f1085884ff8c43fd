#include "heap/eviction.hpp"

namespace gpumem::internal {

// The contexts of one device share its memory and its limit.
template <class Visit>
void Eviction::for_each_evictor(Visit visit) {
  directory_.for_each_memory(pool_.context().device(), [&](ContextMemory& memory) {
    if (Evictor* const evictor = memory.pool(pool_.kind()).evictor) visit(*evictor);
  });
}

size_t Eviction::evictable_bytes() {
  size_t bytes = 0;
  for_each_evictor([&](const Evictor& evictor) { bytes += evictor.evictable_bytes(); });
  return bytes;
}

size_t Eviction::cached_bytes() const {
  const Ledger& ledger = pool_.source.ledger();
  return excess(ledger.reserved(), ledger.live());
}

// If the request had to have new pages for all of its bytes.
size_t Eviction::bytes_short() {
  const PageSource& source = pool_.source;
  const ptrdiff_t room = std::min(source.ledger().room_under(source.limit()),
                                  static_cast<ptrdiff_t>(pool_.context().memory_info().free));
  return static_cast<size_t>(std::max<ptrdiff_t>(static_cast<ptrdiff_t>(bytes_) - room, 0));
}

size_t Eviction::evict(size_t bytes, bool may_wait) {
  size_t evicted = 0;
  for_each_evictor([&](Evictor& evictor) {
    const Evictor::Result result = evictor.evict(excess(bytes, evicted), may_wait && evicted == 0);
    evicted += result.bytes;
    was_host_full_ |= result.is_host_full;
  });
  return evicted;
}

bool Eviction::run(const std::function<bool()>& attempt) {
  for (size_t total = 0; has_candidates();) {
    const size_t least = excess(bytes_short(), cached_bytes());
    // The request's size was rounded up to a page, and it may do with less.
    if (least >= evictable_bytes() + kHugePage) return false;
    // Not all cached memory can serve, so the steps grow until that is made up for.
    const size_t evicted = evict(std::max({least, total / 4, kHugePage}), true);
    // Even with nothing evicted here, another thread may have done it.
    if (attempt()) return true;
    if (evicted == 0) return false;
    total += evicted;
  }
  return false;
}

// Otherwise each region that comes back would take the idle memory of streams that soon need it
// again, and they would have to evict in their turn. A little room to spare lets them grow, too.
void Eviction::spare_a_small_cache() {
  const size_t spare = std::min(round_down(pool_.source.usable_bytes() / 128, 8 * MiB), 64 * MiB);
  if (spare == 0 || cached_bytes() > 8 * spare || !has_candidates()) return;
  const size_t missing = bytes_short();
  if (missing > 0 && missing <= evictable_bytes()) evict(missing + spare, false);
}

}  // namespace gpumem::internal
