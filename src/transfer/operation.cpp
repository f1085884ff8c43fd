#include "transfer/operation.hpp"

#include "trace/holdings.hpp"

namespace gpumem::internal {
namespace {

void check_location(const Side& side, End end) {
  constexpr const char* kKindNames[] = {"device", "pinned host", "managed", "ordinary host"};
  const bool is_right = side.kind == GPUMEM_KIND_MANAGED ||
                        (end.location == End::any_but_pageable
                             ? side.kind != GPUMEM_KIND_PAGEABLE
                             : (end.location == End::device) == (side.kind == GPUMEM_KIND_DEVICE));
  if (is_right) return;
  constexpr const char* kWanted[] = {"host memory; is the direction right?",
                                     "device memory; is the direction right?",
                                     "device, pinned or managed memory"};
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s %p is %s memory, but must be %s", end.name(),
       pointer_to(side.place.address), kKindNames[side.kind], kWanted[end.location]);
}

}  // namespace

Operation::Operation(Directory& directory, const StreamRef& stream, Completion completion)
    : directory_(directory), stream_(stream), completion_(completion) {
  is_awaited() ? stream_.refuse_capture("a copy without _async") : stream_.require_usable();
}

void Operation::meet(Recent& recent, const BlockView& block, End end) {
  if (RegionOwner* const region = block.heap->region()) {
    const Access access = end.is_dst ? Access::write : Access::read;
    visits_.try_emplace({region, access}, *region, stream_, access);
  }
  recent.block = block;
  Pool& pool = block.heap->pool();
  const int here = context().device();
  const int there = pool.context().device();
  // Mapped memory is open to a device, but other memory only to the contexts that asked for it.
  const bool is_mapped = pool.source.outlives_context();
  recent.is_reachable = pool.kind() != GPUMEM_KIND_DEVICE || &pool.context() == &context() ||
                        (here == there ? is_mapped
                                       : directory_.driver().has_peer_access(here, there) &&
                                             (is_mapped || context().can_address(block.begin)));
  if (!block.follows_asker && !is_awaited()) touched_.push_back(block);
}

Side Operation::resolve(Address address, size_t bytes, End end) {
  if (!address) fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s is NULL", end.name());
  Side side{{address}};
  Recent& recent = recent_[end.is_dst];
  if (!recent.block || !recent.block->holds(address)) {
    const std::optional<BlockView> found = directory_.find_block(address, &stream_);
    if (found) {
      meet(recent, *found, end);
    } else if (bytes < kAbsurdBytes && address < UINT64_MAX - bytes) {
      return side;
    } else {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu bytes at %s %p leave the address space", bytes,
           end.name(), pointer_to(address));
    }
  }

  const BlockView& block = *recent.block;
  const size_t offset = address - block.begin;
  if (offset > block.bytes || bytes > block.bytes - offset) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "%zu bytes at offset %zu overrun %s, a block of %zu bytes%s", bytes, offset, end.name(),
         block.bytes, labelled(label_of_block(block.begin)).c_str());
  }
  Pool& pool = block.heap->pool();
  side.kind = pool.kind();
  side.device_address = address;
  side.is_reachable = recent.is_reachable;
  if (side.kind == GPUMEM_KIND_DEVICE && &pool.context() != &context())
    side.place.owner = &pool.context();
  check_location(side, end);
  return side;
}

void Operation::classify(Side& side, size_t bytes, End end) {
  if (side.kind != kUnknownKind) return;
  const Address address = side.place.address;
  Recent& recent = recent_[end.is_dst];
  PointerFacts& facts = recent.facts;
  if (address - facts.begin >= facts.bytes) {
    facts = directory_.driver().describe(address);
    facts.device_address -= address - facts.begin;
    const int here = context().device();
    recent.is_foreign_reachable =
        facts.kind != GPUMEM_KIND_DEVICE ||
        ((facts.device == here || directory_.driver().has_peer_access(here, facts.device)) &&
         context().can_address(address));
  }
  side.kind = facts.kind;
  check_location(side, end);
  if (side.kind == GPUMEM_KIND_PAGEABLE) {
    if (stream_.is_capturing()) {
      fail(GPUMEM_ERROR_NOT_CAPTURABLE,
           "%s is pageable, which a graph cannot hold; use pinned memory", end.name());
    }
    return;
  }
  if (bytes > facts.begin + facts.bytes - address) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu bytes at offset %zu overrun %s, %s of %zu bytes",
         bytes, address - facts.begin, end.name(),
         side.kind == GPUMEM_KIND_PINNED ? "a pinned range" : "an allocation", facts.bytes);
  }
  side.device_address = facts.device_address + (address - facts.begin);
  side.is_reachable = recent.is_foreign_reachable;
  if (side.kind == GPUMEM_KIND_DEVICE && facts.device >= 0 && facts.device != context().device())
    side.place.owner = &directory_.driver().context_on(facts.device);
}

Side Operation::resolve_reachable(Address address, size_t bytes, End end) {
  Side side = resolve(address, bytes, end);
  classify(side, bytes, end);
  if (side.is_reachable) return side;
  fail(GPUMEM_ERROR_INVALID_ARGUMENT,
       "%s is out of reach of the stream's device %d; use a stream of its own device, or enable "
       "peer access",
       end.name(), context().device());
}

// A refused call should not block, so a record stands in for the wait where it can.
void Operation::outlast_queued_work() noexcept {
  try {
    if (!is_awaited()) return record_uses();
  } catch (const std::exception&) {
    // The wait below does as well.
  }
  context().drain(stream_.handle);
}

void Operation::record_uses() {
  for (const auto& [key, visit] : visits_) key.first->record_use(stream_);
  if (touched_.empty()) return;
  const Fence fence = stream_.mark();
  for (const BlockView& block : touched_) block.heap->add_fence(block, fence);
}

}  // namespace gpumem::internal
