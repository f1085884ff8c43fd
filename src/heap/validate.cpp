#include "heap/validate.hpp"

#include <algorithm>

namespace gpumem::internal {
namespace {

// Every mapped byte belongs to exactly one heap, and the driver was asked for just those bytes.
void validate_pool(Pool& pool, const std::vector<Heap*>& heaps) {
  const AddressSpace& space = pool.pager.space();
  space.validate();
  std::vector<Span> spans;
  for (Heap* const heap : heaps) {
    const std::lock_guard lock(*heap);
    heap->validate();
    heap->arena().for_each([&](const Block& block) { spans.push_back(block.span()); });
  }
  std::sort(spans.begin(), spans.end(),
            [](Span one, Span other) { return one.begin < other.begin; });
  size_t owned = 0;
  Address reached = 0;
  for (const Span span : spans) {
    GPUMEM_VERIFY(span.begin >= reached && space.is_mapped(span));
    owned += span.bytes();
    reached = span.end;
  }
  GPUMEM_VERIFY(owned == space.mapped_bytes());

  if (Evictor* const regions = pool.evictor) regions->validate();
  owned += pool.region_figures().device_bytes;
  const std::lock_guard lock(pool.dedicated.heap());
  pool.dedicated.heap().validate();
  GPUMEM_VERIFY(owned + pool.dedicated.figures().mapped_bytes == pool.source.reserved());
}

}  // namespace

void validate(ContextMemory& memory) {
  const auto heaps_of = [&](Pool& pool) {
    std::vector<Heap*> heaps{&pool.idle_heap};
    memory.for_each_owner([&](Owner& owner) { heaps.push_back(&owner.heap(pool.kind())); });
    return heaps;
  };
  for (Pool& pool : memory.pools()) {
    // The owners' mutex comes before the pool's, so the list is made first. If it has grown by the
    // time that the pool is held, the new heap may have memory, and the check starts again.
    for (bool is_complete = false; !is_complete;) {
      const size_t made = memory.owners_made();
      const std::vector<Heap*> heaps = heaps_of(pool);
      const std::lock_guard growing(pool.growth_mutex);
      const std::lock_guard books(pool.books_mutex);
      is_complete = made == memory.owners_made();
      if (is_complete && !memory.is_known_lost()) validate_pool(pool, heaps);
    }
  }
}

}  // namespace gpumem::internal
