// Allocating, resizing and freeing as the API promises them. Each has one warm path, which takes
// one heap's lock and records no event, and one cold path. Thread-safe.
#pragma once

#include "heap/reclaim.hpp"

namespace gpumem::internal {

// A checked request that is not empty, with what the driver has said of its stream.
struct Allocation {
  bool is_sync() const { return request.flags & GPUMEM_REQUEST_SYNC; }
  bool is_for(const Context& context) const {
    return !request.on_device || request.on_device == GPUMEM_DEVICE(context.device());
  }
  bool is_dedicated() const {
    return request.max_bytes || request.flags & GPUMEM_REQUEST_SHAREABLE || import_fd >= 0;
  }

  gpumem_request_t request;
  StreamIdentity identity;
  Context* home = nullptr;  // whose default stream is meant, if not the current context's
  int import_fd = -1;
};

class Allocator {
 public:
  explicit Allocator(Directory& directory)
      : directory_(directory), driver_(directory.driver()), reclaimer_(directory) {}

  Reclaimer& reclaimer() { return reclaimer_; }

  Address allocate(const Allocation& allocation) {
    const gpumem_request_t& asked = allocation.request;
    Owner* const owner = directory_.recent_owner(allocation.identity);
    const bool may_be_warm = owner && !allocation.is_dedicated() && !asked.region &&
                             asked.bytes < kAbsurdBytes &&
                             allocation.is_for(owner->memory().context());
    if (may_be_warm) {
      const bool is_sync = allocation.is_sync();
      Heap& heap = (is_sync ? owner->memory().any_stream() : *owner).heap(asked.kind);
      Request request(asked.bytes, asked.alignment);
      if (const Address address = heap.allocate(
              is_sync ? ContextMemory::kAnyStreamId : allocation.identity.id, request)) {
        if (heap.wants_proof() && !is_sync) seek_proof(heap, asked.stream);
        return address;
      }
    }
    return allocate_cold(allocation);
  }

  // What the driver says of the stream of a free. Empty if the block's context is lost, since the
  // stream may have gone with it.
  std::optional<StreamIdentity> identify_for_free(Pool& pool, Stream stream) {
    if (pool.memory.is_known_lost()) return std::nullopt;
    try {
      return driver_.identify(stream, &pool.context());
    } catch (const Error&) {
      if (pool.context().is_alive()) throw;
      return std::nullopt;
    }
  }

  // `identity` spares the question if the caller has asked identify_for_free() already.
  void free(Address address, Stream stream, std::optional<StreamIdentity> identity = {}) {
    Block& block = candidate_at(address);
    Heap& heap = Heap::of(block);
    if (!identity) identity = identify_for_free(heap, stream);
    const bool may_be_warm =
        identity && identity->capture == Capture::none && heap.is_stream_ordered();
    if (!may_be_warm || !heap.free_in_order(identity->id, block, address))
      return free_cold(block, address, stream);
    if (heap.wants_proof()) seek_proof(heap, stream);
  }
  // For a caller that knows of the block's last work already. It makes no call to the driver.
  void free_after(Address address, const Ending& ending) {
    free_after(candidate_at(address), address, ending);
  }

  // False if the block has to move, or would waste much memory where it is without `may_waste`.
  bool resize_in_place(const BlockView& block, size_t bytes, const StreamRef& stream,
                       bool may_waste);
  // Gives back idle memory until `keep_bytes` are cached. The caller has waited for the device.
  void trim(ContextMemory& memory, size_t keep_bytes);

 private:
  Block& candidate_at(Address address) {
    Block* const block = directory_.table().starting_at(address);
    if (!block) directory_.refuse_to_free(address);
    // A descriptor spans two cache lines, and a free reads both.
    __builtin_prefetch(&block->previous);
    return *block;
  }
  // A stream that gpumem created has a known id, which spares one of the two calls to the driver.
  // If its handle had been reused, the old stream's timeline would merely wait longer for its
  // proof.
  std::optional<StreamIdentity> identify_for_free(Heap& heap, Stream stream) {
    if (heap.has_handle(stream) && driver_.is_executing(stream))
      return StreamIdentity{heap.owner_id(), Capture::none};
    return identify_for_free(heap.pool(), stream);
  }
  // By value, so that the warm path never has to build it in memory.
  Address allocate_cold(Allocation allocation);
  Address allocate_in(Heap& heap, Request& request, const Shortage& shortage);
  Heap& heap_for(const Allocation& allocation, Owner& owner);
  Address allocate_dedicated(const Allocation& allocation, Request& request,
                             const Shortage& shortage);
  void take_dedicated(const Shortage& shortage, const std::function<size_t()>& missing,
                      const std::function<bool()>& take);
  void resize_growable(const BlockView& block, size_t bytes, const StreamRef& stream);
  void free_cold(Block& block, Address address, Stream stream);
  void free_after(Block& block, Address address, const Ending& ending);
  void seek_proof(Heap& heap, Stream stream) noexcept;

  Directory& directory_;
  Driver& driver_;
  Reclaimer reclaimer_;
};

}  // namespace gpumem::internal
