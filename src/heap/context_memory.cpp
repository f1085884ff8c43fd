#include "heap/context_memory.hpp"

#include "heap/cache.hpp"
#include "trace/observer.hpp"

namespace gpumem::internal {
namespace {

// What a graph holds of one of its branches.
struct BranchHold {
  static void let_go(void* pointer) {
    const std::unique_ptr<BranchHold> hold(static_cast<BranchHold*>(pointer));
    trace::Event event =
        event_of(trace::Type::graph_gone, hold->timeline->clock().context().device());
    event.stream = hold->id;
    if (is_watched(kTraceWatcher)) observe(event);
    hold->timeline->on_graph_gone();
  }

  std::shared_ptr<Timeline> timeline;
  uint64_t id;
};

}  // namespace

ContextMemory::ContextMemory(Context& context, DeviceBooks& books, const Commons& commons)
    : settings_(commons.settings),
      clock_(commons.driver, context, books.device_waits),
      pools_{{{*this, clock_, GPUMEM_KIND_DEVICE, books.ledgers[GPUMEM_KIND_DEVICE], commons},
              {*this, clock_, GPUMEM_KIND_PINNED, books.ledgers[GPUMEM_KIND_PINNED], commons},
              {*this, clock_, GPUMEM_KIND_MANAGED, books.ledgers[GPUMEM_KIND_MANAGED], commons}}} {
  any_stream_.bind(kAnyStreamId);
  for (Pool& each : pools_) each.heaps.all_streams = any_stream_.timeline();
}

Owners::Found ContextMemory::owner_of_capture(uint64_t capture_id, Stream stream) {
  const uint64_t branch =
      settings_.get<bool>(Setting::graph_reuse) ? context().branch_of(stream) : 0;
  Owners& owners = branch ? branches_ : captures_;
  return owners.find_or_add({capture_id, branch}, [&](Owner& owner, uint64_t id) {
    auto hold = std::make_unique<BranchHold>(BranchHold{owner.timeline(), id});
    context().on_graph_gone(stream, BranchHold::let_go, hold.get());
    (void)hold.release();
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
    if (Evictor* const regions = each.evictor) regions->on_context_lost();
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
