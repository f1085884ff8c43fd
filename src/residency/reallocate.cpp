#include "residency/reallocate.hpp"

namespace gpumem::internal {
namespace {

// The block's own stream is gone, and `stream` has been given its handle. The caller takes the two
// for one, and could not order this one after the other if it knew.
bool may_overtake_its_namesake(const BlockView& block, const StreamRef& stream) {
  const Timeline& own = *block.heap->timeline();
  return stream.is_executing() && !is_default(stream.handle) && own.handle() == stream.handle &&
         &own != stream.timeline.get() && !own.has_reached(own.now());
}

}  // namespace

Address reallocate(Directory& directory, CallersAllocator& allocator, Transfers& transfers,
                   Address address, size_t bytes, Stream handle) {
  const BlockView block = directory.block_at(address);
  const Pool& pool = block.heap->pool();
  const StreamRef stream = directory.resolve_stream(handle, &pool.context());
  if (stream.context().device() != pool.context().device()) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the block is on device %d, but the stream on device %d",
         pool.context().device(), stream.context().device());
  }
  if (bytes > 0 && may_overtake_its_namesake(block, stream)) {
    pool.clock.wait_sparing_captures();
    block.heap->timeline()->set_handle(nullptr);
  }
  RegionOwner* const region = block.heap->region();
  std::optional<RegionOwner::Visit> visit;
  if (region && bytes > 0) visit.emplace(*region, stream, Access::write);
  if (allocator.resize_in_place(block, bytes, stream, /*may_waste=*/false)) return address;
  if (bytes == 0) {
    allocator.free(address, handle);
    return 0;
  }

  gpumem_request_t request{};
  request.bytes = bytes;
  request.stream = handle;
  request.kind = pool.kind();
  request.alignment = block.alignment;
  request.region = region ? region->handle() : nullptr;
  request.flags = block.is_sync && !stream.is_capturing() ? GPUMEM_REQUEST_SYNC : 0;
  // The host, or any other stream, may use such a block as soon as it has the address.
  const bool is_awaited = request.flags || request.kind != GPUMEM_KIND_DEVICE;
  if (is_awaited) stream.refuse_capture("moving a pinned or managed block");

  // A block moves to shrink only so as to give memory back, which is not worth a wait or a failure.
  const bool may_stay = bytes < block.bytes && stream.is_executing();
  if (may_stay) request.flags |= GPUMEM_REQUEST_NO_WAIT;
  Address moved = 0;
  try {
    moved = allocator.allocate(request, &stream.context(), -1);
  } catch (const Error& error) {
    const bool stays = may_stay && error.status() == GPUMEM_ERROR_OUT_OF_MEMORY;
    if (stays && allocator.resize_in_place(block, bytes, stream, /*may_waste=*/true))
      return address;
    throw;
  }
  Cleanup undo([&] { allocator.free_deferred(moved); });
  transfers.copy(moved, address, std::min(bytes, block.bytes), kAnyDirection, stream,
                 is_awaited ? Completion::awaited : Completion::queued);
  allocator.free(address, handle);
  undo.dismiss();
  return moved;
}

}  // namespace gpumem::internal
