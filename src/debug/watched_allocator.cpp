#include "debug/watched_allocator.hpp"

#include "trace/labels.hpp"

namespace gpumem::internal {
namespace {

using trace::Type;

trace::Event event_in(Type type, const Pool& pool, Address address, size_t bytes,
                      uint64_t stream_id) {
  trace::Event event = event_of(type, pool.context().device(), pool.kind(), bytes);
  event.address = address;
  event.stream = stream_id;
  return event;
}

void tell(Type type, const BlockView& block, size_t bytes, const StreamRef& stream) {
  if (is_watched()) observe(event_in(type, block.heap->pool(), block.begin, bytes, stream.id));
}

// A reader that knows no regions would take a number in `extra` for max_bytes, so the region has
// an event of its own, just before the allocation's.
void tell_of_region(trace::Event allocation, gpumem_region_t region) {
  allocation.type = Type::region;
  allocation.flags = static_cast<uint32_t>(trace::RegionAction::allocate);
  allocation.extra = std::exchange(allocation.address, address_of(region));
  observe(allocation);
}

void record_use_of_region(const Heap& heap, const StreamRef& stream) {
  if (RegionOwner* const region = heap.region()) region->record_use(stream);
}

uint32_t alignment_flags(size_t alignment) {
  return static_cast<uint32_t>(__builtin_ctzll(std::max(alignment, kUnit)))
         << trace::kAlignmentShift;
}

}  // namespace

WatchedAllocator::WatchedAllocator(Directory& directory)
    : directory_(directory), driver_(directory.driver()), allocator_(directory) {
  if (!directory.settings().get<bool>(Setting::debug)) return;
  debugger_.emplace(directory);
  directory.set_view_filter(Debugger::hide_guards);
  allocator_.reclaimer().add_step([this](Wait reach) {
    debugger_->empty_quarantine(reach);
    return true;
  });
  watchers |= kDebugWatcher;
}

Pool& WatchedAllocator::pool_at(Address address) {
  Pool* const pool = directory_.table().pool_at(address);
  if (!pool) refuse_foreign(address);
  return *pool;
}

uint64_t WatchedAllocator::id_of(Stream stream, StreamIdentity identity, Context* home) {
  if (identity.capture == Capture::none) return identity.id;
  return directory_.resolve_stream(stream, identity, home).id;
}

Address WatchedAllocator::allocate_watched(Allocation allocation) {
  const gpumem_request_t& request = allocation.request;
  const uint64_t stream_id = id_of(request.stream, allocation.identity, allocation.home);
  const LabelId of_region = request.region ? directory_.regions().at(request.region).label() : 0;
  const LabelOverride label(of_region ? of_region : current_label());
  const Address address =
      debugger_ ? allocate_guarded(allocation) : allocator_.allocate(allocation);
  trace::Event event =
      event_in(Type::allocate, pool_at(address), address, request.bytes, stream_id);
  event.extra = request.max_bytes;
  event.flags = static_cast<uint32_t>(request.flags & trace::kRequestFlags) |
                alignment_flags(request.alignment) |
                (allocation.import_fd >= 0 ? trace::kImported : 0);
  if (request.region) tell_of_region(event, request.region);
  observe(event);
  return address;
}

Address WatchedAllocator::allocate_guarded(const Allocation& allocation) {
  const gpumem_request_t& request = allocation.request;
  const StreamRef stream =
      directory_.resolve_stream(request.stream, allocation.identity, allocation.home);
  debugger_->tend(&stream);
  if (stream.is_executing() && !(request.flags & GPUMEM_REQUEST_NO_WAIT))
    debugger_->relieve(stream);

  // Guards and poison are examined at any time, and a region's pages may be away then.
  const bool can_be_guarded =
      !allocation.is_dedicated() && !request.region && request.bytes < kAbsurdBytes;
  const size_t front = can_be_guarded ? std::max(request.alignment, kUnit) : 0;
  gpumem_request_t padded = request;
  if (front) padded.bytes += front + kRearGuard;
  const Address outer =
      allocator_.allocate({padded, allocation.identity, allocation.home, allocation.import_fd});
  Cleanup undo([&] { allocator_.free_after(outer, {}); });
  const Address address = debugger_->admit(outer, front, request, stream);
  undo.dismiss();
  return address;
}

void WatchedAllocator::free_watched(Address address, Stream stream) {
  Pool& pool = pool_at(address);
  const std::optional<StreamIdentity> identity = allocator_.identify_for_free(pool, stream);
  if (!identity) return free_lost(pool.memory, address);
  trace::Event event =
      event_in(Type::free, pool, address, 0, id_of(stream, *identity, &pool.context()));
  event.label = observe(event);
  try {
    if (debugger_) {
      const StreamRef ref = directory_.resolve_stream(stream, *identity, &pool.context());
      if (const Block* const block = directory_.table().starting_at(address))
        record_use_of_region(Heap::of(*block), ref);
      withhold(address, {ref.query_or_mark()});
      return debugger_->tend(&ref);
    }
    allocator_.free(address, stream, identity);
  } catch (const std::exception&) {
    tell_if_still_live(event);
    throw;
  }
}

void WatchedAllocator::tell_if_still_live(trace::Event failed_free) noexcept {
  try {
    const BlockView block = directory_.block_at(failed_free.address);
    failed_free.type = Type::allocate;
    failed_free.bytes = block.bytes;
    failed_free.flags = alignment_flags(block.alignment);
    observe(failed_free);
  } catch (const std::exception&) {
    // That is why the free failed.
  }
}

void WatchedAllocator::withhold(Address address, const Ending& ending) {
  debugger_->withhold(address, ending, [&] { allocator_.free_after(address, ending); });
}

bool WatchedAllocator::intercept_free(Address address, uint32_t how) {
  trace::Event event = event_in(Type::free, pool_at(address), address, 0, 0);
  event.flags = how;
  observe(event);
  if (!debugger_) return false;
  withhold(address, {{}, how == trace::kSync});
  if (how == trace::kSync) debugger_->tend(nullptr);
  return true;
}

void WatchedAllocator::free_deferred_watched(Address address) {
  try {
    if (!intercept_free(address, trace::kDeferred)) allocator_.free_after(address, {});
  } catch (const Error& error) {
    // This is the free of destructors, which have nobody to give the status to.
    if (debugger_ && error.status() == GPUMEM_ERROR_INVALID_ARGUMENT) {
      debugger_->findings().add_bad_free(address, error.what());
      debugger_->findings().print_new();
    }
    throw;
  }
}

// No work is left to wait for.
void WatchedAllocator::free_lost(ContextMemory& memory, Address address) {
  free_deferred(address);
  memory.check_lost();
}

void WatchedAllocator::free_sync(Address address) {
  ContextMemory& memory = pool_at(address).memory;
  if (!memory.context().is_alive()) return free_lost(memory, address);
  directory_.block_at(address);
  // The wait comes first, so that a failure leaves the block live.
  memory.clock().wait_for_device();
  if (!is_watched() || !intercept_free(address, trace::kSync))
    allocator_.free_after(address, {{}, true});
  memory.tidy(true);
}

void WatchedAllocator::record_use(Address address, Stream handle) {
  const StreamRef stream = directory_.resolve_stream(handle);
  const BlockView block = directory_.block_around(address, &stream);
  if (!block.follows_asker) block.heap->add_fence(block, stream.mark());
  record_use_of_region(*block.heap, stream);
  tell(Type::use, block, 0, stream);
}

void WatchedAllocator::record_stream(Address address, Stream handle) {
  const StreamRef stream = directory_.resolve_stream(handle);
  stream.refuse_capture("a record of the stream's future work");
  const BlockView block = directory_.block_around(address, &stream);
  // gpumem may never meet this stream otherwise, and the blocks lent before await its proof.
  stream.is_idle();
  if (!block.follows_asker) block.heap->add_fence(block, {stream.timeline, Fence::kOpen});
  record_use_of_region(*block.heap, stream);
  tell(Type::use, block, 0, stream);
}

bool WatchedAllocator::resize_in_place(const BlockView& block, size_t bytes,
                                       const StreamRef& stream, bool may_waste) {
  // A guarded block always moves, which also shows up pointers that were kept across the call.
  if (debugger_ && !block.is_dedicated) return false;
  if (!allocator_.resize_in_place(block, bytes, stream, may_waste)) return false;
  if (debugger_) debugger_->note_resized(block.begin, bytes);
  tell(Type::resize, block, bytes, stream);
  return true;
}

void WatchedAllocator::trim(int device, size_t keep_bytes) {
  if (debugger_) debugger_->empty_quarantine(Wait::none);
  directory_.release_lost();
  directory_.for_each_memory(device, [&](ContextMemory& memory) {
    memory.clock().wait_for_device();
    if (debugger_) debugger_->empty_quarantine(Wait::none);
    allocator_.trim(memory, keep_bytes);
  });
  if (!is_watched(kTraceWatcher)) return;
  trace::Event event = event_of(Type::trim, device);
  event.extra = keep_bytes;
  observe(event);
}

}  // namespace gpumem::internal
