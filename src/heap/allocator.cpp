#include "heap/allocator.hpp"

#include "heap/cache.hpp"
#include "heap/collection.hpp"
#include "heap/growth.hpp"
#include "heap/statistics.hpp"
#include "heap/validate.hpp"

namespace gpumem::internal {
namespace {

using Role = DedicatedRange::Role;

Role role_of(const Allocation& allocation) {
  if (allocation.import_fd >= 0) return Role::imported;
  return allocation.request.max_bytes ? Role::growable : Role::shareable;
}

void check_device(const Allocation& allocation, const Context& context) {
  if (!allocation.is_for(context)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "device %d was asked for, but the stream is on device %d",
         allocation.request.on_device - GPUMEM_DEVICE(0), context.device());
  }
  const auto require_feature = [&](gpumem_feature feature, const char* name) {
    if (context.has(feature)) return;
    fail(GPUMEM_ERROR_UNSUPPORTED, "device %d has no %s memory", context.device(), name);
  };
  if (allocation.request.kind == GPUMEM_KIND_MANAGED)
    require_feature(GPUMEM_FEATURE_MANAGED, "managed");
  if (!allocation.is_dedicated()) return;
  role_of(allocation) == Role::growable ? require_feature(GPUMEM_FEATURE_GROWABLE, "growable")
                                        : require_feature(GPUMEM_FEATURE_SHAREABLE, "shareable");
}

// The fence behind a stream's work so far, for a block of `heap` that it frees or shrinks.
Fence last_work_on(const StreamRef& stream, const Heap& heap) {
  if (stream.is_capturing()) return stream.mark();
  const bool is_own = stream.timeline == heap.timeline();
  if (is_own && heap.is_stream_ordered()) return {stream.timeline, stream.timeline->now()};
  if (heap.timeline() == stream.memory().any_stream().timeline()) return {};
  // Where not even the heap can reuse the block before its proof, that is worth a query.
  return heap.is_stream_ordered() ? stream.mark() : stream.query_or_mark();
}

bool is_worth_a_wait(const Shortage& shortage, const Backlog& backlog, size_t size) {
  return shortage.may_wait && shortage.pool.bound.calls_for_wait(backlog, size) &&
         shortage.reach() == Wait::device;
}

// Waits for the device, and tries the request again.
Address reuse_after_wait(Heap& heap, Request& request, const Backlog& backlog) {
  Pool& pool = heap.pool();
  const auto start = std::chrono::steady_clock::now();
  pool.clock.wait_sparing_captures();
  const auto duration = std::chrono::steady_clock::now() - start;
  Backlog left;
  const Address address = reuse(heap, request, left);
  // A stream that has never freed a block has had none taken from it, so it shows no shared need.
  std::unique_lock lock(heap);
  const bool has_come_back =
      heap.is_stream_ordered() && heap.allocations_by_owner() > heap.counts().live_blocks;
  lock.unlock();
  pool.bound.on_wait(duration, has_come_back ? backlog.unprovable_bytes : 0,
                     address ? Backlog{} : left, address ? 0 : request.size);
  return address;
}

// Whether a block that shrinks to `size` would keep far more than that from other uses.
bool strands_memory(const BlockView& block, size_t size) {
  const HeapCommons& heaps = block.heap->pool().heaps;
  const size_t before = align_up(block.bytes, kUnit);
  if (heaps.zone_for(before) == Zone::whole_chunk) return size <= before / 2;
  // Its pages may be an eighth of the size that it had.
  return heaps.zone_for(size) != heaps.zone_for(before) ||
         (before >= 32 * MiB && size < before / 8);
}

}  // namespace

Heap& Allocator::heap_for(const Allocation& allocation, Owner& owner) {
  const gpumem_request_t& asked = allocation.request;
  Pool& pool = owner.memory().pool(asked.kind);
  if (!asked.region)
    return allocation.is_dedicated() ? pool.dedicated.heap() : owner.heap(asked.kind);
  Heap& heap = directory_.regions().at(asked.region).heap();
  if (&heap.pool() != &pool) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "the region is on device %d, but the stream is in another context, on device %d",
         heap.pool().context().device(), pool.context().device());
  }
  return heap;
}

Address Allocator::allocate_cold(Allocation allocation) {
  const gpumem_request_t& asked = allocation.request;
  const StreamRef stream =
      directory_.resolve_stream(asked.stream, allocation.identity, allocation.home);
  check_device(allocation, stream.context());
  ContextMemory& memory = stream.memory();
  const bool is_sync = allocation.is_sync();
  // A block for any stream leaves this one alone: an event on the legacy stream is a barrier.
  const Shortage shortage{memory.pool(asked.kind), asked.bytes, is_sync ? nullptr : &stream,
                          !(asked.flags & GPUMEM_REQUEST_NO_WAIT), !stream.is_executing()};
  if (asked.bytes >= kAbsurdBytes) reclaimer_.report(shortage);

  Request request(asked.bytes, asked.alignment);
  Owner& owner = is_sync ? memory.any_stream() : *stream.owner;
  Heap& heap = heap_for(allocation, owner);
  // The block needs a fence on each timeline that may use it, other than its heap's own.
  const auto follow = [&](const std::shared_ptr<Timeline>& timeline, Epoch epoch) {
    if (timeline != heap.timeline()) request.add_fence({timeline, epoch});
  };
  if (stream.is_capturing() && heap.timeline() != stream.timeline) {
    request.add_fence(stream.mark());
    // A capturing stream has no id, so after the capture all streams stand in for it.
    follow(memory.any_stream().timeline(), Fence::kOpen);
  } else {
    follow(owner.timeline(), Fence::kOpen);
  }
  if (RegionOwner* const region = heap.region()) {
    stream.refuse_capture("allocating in a region");
    const RegionOwner::Visit visit(*region, stream, Access::write);
    if (region->handle() != asked.region) RegionTable::refuse(asked.region);
    return region->allocate(request, shortage, stream);
  }
  return allocation.is_dedicated() ? allocate_dedicated(allocation, request, shortage)
                                   : allocate_in(heap, request, shortage);
}

Address Allocator::allocate_in(Heap& heap, Request& request, const Shortage& shortage) {
  Pool& pool = shortage.pool;
  // A capture comes here without having tried the warm path.
  Address address = shortage.is_in_capture ? heap.allocate(heap.owner_id(), request) : 0;
  Backlog backlog;
  if (address || (address = reuse(heap, request, backlog))) return address;
  if (!pool.source.could_ever_hold(request.bytes)) reclaimer_.report(shortage);

  // The stream's own proof may be all that some block is waiting for.
  if (shortage.stream && shortage.stream->is_executing()) {
    shortage.stream->seek_proof();
    if (backlog.blocks > 0 && (address = reuse(heap, request, backlog))) return address;
  }
  if (is_worth_a_wait(shortage, backlog, request.size) &&
      (address = reuse_after_wait(heap, request, backlog)))
    return address;

  // The driver may be about to reissue addresses that a lost context had.
  if (!pool.source.outlives_context()) directory_.release_lost();
  tidy(pool, shortage.may_wait && !shortage.is_in_capture);
  if ((address = grow(heap, request, {}))) return address;
  reclaimer_.run(shortage, [&](Effort effort) {
    address = grow(heap, request, effort);
    return address != 0;
  });
  return address;
}

Address Allocator::allocate_dedicated(const Allocation& allocation, Request& request,
                                      const Shortage& shortage) {
  Pool& pool = shortage.pool;
  const Role role = role_of(allocation);
  const size_t max_bytes = std::max(allocation.request.max_bytes, request.bytes);
  release_dedicated(pool);
  if (is_worth_a_wait(shortage, pool.dedicated.backlog(), request.size)) {
    pool.clock.wait_sparing_captures();
    release_dedicated(pool);
    pool.bound.on_wait({}, 0, pool.dedicated.backlog(), 0);
  }
  Address address = 0;
  // An import takes no more of the device.
  take_dedicated(
      shortage, [&] { return role == Role::imported ? 0 : request.bytes; },
      [&] {
        address = pool.dedicated.allocate(role, request, max_bytes, allocation.import_fd);
        return address != 0;
      });
  return address;
}

// Runs `take` under the growth mutex, once there is room for the bytes that are `missing`.
void Allocator::take_dedicated(const Shortage& shortage, const std::function<size_t()>& missing,
                               const std::function<bool()>& take) {
  Pool& pool = shortage.pool;
  const auto attempt = [&](Effort effort) { return make_room(pool, missing(), effort, take); };
  Shortage rest = shortage;
  if (missing() > 0) {
    if (!pool.source.could_ever_hold(shortage.bytes)) reclaimer_.report(shortage);
    rest.bytes = missing();
    reclaimer_.run_for_pages(rest, attempt);
  } else if (!attempt({})) {
    reclaimer_.run(rest, attempt);
  }
}

// The stream is identified afresh. The warm path may have gone by its handle alone, which is not
// enough for a free that records an event.
void Allocator::free_cold(Block& block, Address address, Stream stream) {
  Heap& heap = Heap::of(block);
  Pool& pool = heap.pool();
  const std::optional<StreamIdentity> identity = identify_for_free(pool, stream);
  if (!identity) {
    free_after(block, address, {});
    pool.memory.check_lost();
    return;
  }
  const StreamRef ref = directory_.resolve_stream(stream, *identity, &pool.context());
  if (RegionOwner* const region = heap.region()) region->record_use(ref);
  free_after(block, address, {last_work_on(ref, heap)});
  check_cache(pool);
  if (heap.wants_proof() && ref.timeline == heap.timeline()) seek_proof(heap, stream);
}

void Allocator::free_after(Block& block, Address address, const Ending& ending) {
  Heap& heap = Heap::of(block);
  if (!heap.free(block, address, ending)) directory_.refuse_to_free(address);
  Pool& pool = heap.pool();
  if (RegionOwner* const region = heap.region()) {
    region->on_free(1);
  } else if (&heap == &pool.dedicated.heap()) {
    pool.dedicated.on_free();
    is_tidy_due = true;
  } else if (heap.timeline()->will_reach(kForever) || heap.timeline()->is_of_graph()) {
    // Its stream or capture may be over, and no call on that would look at the cache.
    check_cache(pool);
  }
}

// The stream is identified afresh, since proof for the wrong one would hand out bytes in use.
void Allocator::seek_proof(Heap& heap, Stream stream) noexcept {
  try {
    directory_.resolve_stream(stream, &heap.pool().context()).seek_proof();
  } catch (const std::exception&) {
    // The call has succeeded. The memory stays pending for longer.
  }
}

bool Allocator::resize_in_place(const BlockView& block, size_t bytes, const StreamRef& stream,
                                bool may_waste) {
  Heap& heap = *block.heap;
  if (block.is_dedicated && heap.pool().dedicated.facts_of(block).role == Role::growable) {
    resize_growable(block, bytes, stream);
    return true;
  }
  if (block.is_dedicated && bytes > 0)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "a block that processes share cannot be resized");
  if (!stream.is_executing() || bytes == 0 || bytes >= kAbsurdBytes) return false;
  const size_t size = align_up(bytes, kUnit);
  if (bytes < block.bytes) {
    if (!may_waste && strands_memory(block, size)) return false;
    const Fence last = last_work_on(stream, heap);
    heap.resize(block, bytes,
                last.timeline ? last : Fence{heap.timeline(), heap.timeline()->now()});
    if (RegionOwner* const region = heap.region()) region->on_free(0);
    if (stream.timeline == heap.timeline() && heap.wants_proof()) seek_proof(heap, stream.handle);
    return true;
  }
  const HeapCommons& heaps = heap.pool().heaps;
  if (heaps.zone_for(size) != heaps.zone_for(align_up(block.bytes, kUnit))) return false;
  const Fence now{stream.timeline, stream.timeline->now()};
  if (heap.resize(block, bytes, now)) return true;
  refill_after(block, bytes - block.bytes);
  return heap.resize(block, bytes, now);
}

void Allocator::resize_growable(const BlockView& block, size_t bytes, const StreamRef& stream) {
  Pool& pool = block.heap->pool();
  stream.refuse_capture("resizing a growable block");
  const DedicatedBlocks::Facts facts = pool.dedicated.facts_of(block);
  if (bytes > facts.max_bytes) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu bytes exceed the block's max_bytes of %zu", bytes,
         facts.max_bytes);
  }
  const Fence now{stream.timeline, stream.timeline->now()};
  FenceSet tail_fences;
  if (round_up(bytes, kHugePage) < facts.mapped_bytes) {
    tail_fences = block.heap->fences_of(block);
    tail_fences.close(stream.query_or_mark());
  }
  const auto missing = [&] { return excess(bytes, pool.dedicated.facts_of(block).mapped_bytes); };
  take_dedicated({pool, bytes, &stream}, missing,
                 [&] { return pool.dedicated.resize(block, bytes, now, tail_fences); });
  pool.memory.tidy(false);
}

void Allocator::trim(ContextMemory& memory, size_t keep_bytes) {
  for (Pool& pool : memory.pools()) {
    release_idle(pool, 0, true);
    const size_t cached =
        read_stats(directory_, pool.kind(), memory.context().device()).cached_bytes;
    release_idle(pool, excess(cached, keep_bytes), true);
    pool.bound.on_trim();
    pool.heaps.leeway.set(Leeway::usual);
  }
  if (kHasAssertions) validate(memory);
}

}  // namespace gpumem::internal
