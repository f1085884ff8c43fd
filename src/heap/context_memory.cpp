#include "heap/context_memory.hpp"

#include "heap/cache.hpp"

namespace gpumem::internal {

ContextMemory::ContextMemory(Context& context, DeviceBooks& books, const Commons& commons)
    : clock_(commons.driver, context, books.device_waits),
      pools_{{{*this, clock_, GPUMEM_KIND_DEVICE, books.ledgers[GPUMEM_KIND_DEVICE], commons},
              {*this, clock_, GPUMEM_KIND_PINNED, books.ledgers[GPUMEM_KIND_PINNED], commons},
              {*this, clock_, GPUMEM_KIND_MANAGED, books.ledgers[GPUMEM_KIND_MANAGED], commons}}} {
  any_stream_.bind(kAnyStreamId);
  for (Pool& each : pools_) each.heaps.all_streams = any_stream_.timeline();
}

Owners::Found ContextMemory::owner_of_capture(uint64_t capture_id, Stream stream) {
  using Held = std::shared_ptr<Timeline>;
  // Streams and captures are numbered apart, and a warm call goes by the id alone.
  constexpr uint64_t kCaptureBit = uint64_t{1} << 63;
  return captures_.find_or_add(capture_id | kCaptureBit, [&](Owner& owner) {
    auto held_by_graph = std::make_unique<Held>(owner.timeline());
    const auto end = [](void* held) { (*std::unique_ptr<Held>(static_cast<Held*>(held)))->end(); };
    context().on_graph_gone(stream, end, held_by_graph.get());
    (void)held_by_graph.release();
  });
}

void ContextMemory::tidy(bool may_stall) noexcept {
  try {
    for (Pool& each : pools_) internal::tidy(each, may_stall);
  } catch (const std::exception&) {
    // A later call will tidy again.
  }
}

void ContextMemory::on_context_lost() {
  for_each_owner([](Owner& owner) {
    owner.timeline()->end();
    for (Heap& heap : owner.heaps()) heap.on_context_lost(heap.pool().source.outlives_context());
  });
  for (Pool& each : pools_) {
    const std::lock_guard growing(each.growth_mutex);
    each.dedicated.heap().on_context_lost(true);
    each.dedicated.on_context_lost();
    each.pager.on_context_lost();
    each.source.on_context_lost();
  }
}

bool ContextMemory::check_lost() {
  if (context().is_alive()) return false;
  const std::lock_guard lock(loss_mutex_);
  if (!is_lost_.exchange(true)) on_context_lost();
  try {
    for (Pool& each : pools_) release_idle(each, SIZE_MAX, true);
  } catch (const std::exception&) {
    // It is tried again at the next free of one of its blocks, and at each trim.
  }
  return true;
}

}  // namespace gpumem::internal
