// What the API calls. With nothing watching, it forwards to the allocator. Otherwise it also tells
// labels and traces of each call, and in debug mode puts guards around blocks.
#pragma once

#include "debug/debugger.hpp"
#include "residency/reallocate.hpp"

namespace gpumem::internal {

class WatchedAllocator final : public CallersAllocator {
 public:
  explicit WatchedAllocator(Directory& directory);

  // `request` has been checked, and is not empty. See Allocation for the rest.
  Address allocate(const gpumem_request_t& request, Context* home, int import_fd) override {
    const Allocation allocation{request, driver_.identify(request.stream, home), home, import_fd};
    return is_watched() ? allocate_watched(allocation) : allocator_.allocate(allocation);
  }
  void free(Address address, Stream stream) override {
    is_watched() ? free_watched(address, stream) : allocator_.free(address, stream);
  }
  void free_deferred(Address address) override {
    is_watched() ? free_deferred_watched(address) : allocator_.free_after(address, {});
  }
  void free_sync(Address address);
  void record_use(Address address, Stream handle);
  void record_stream(Address address, Stream handle);
  bool resize_in_place(const BlockView& block, size_t bytes, const StreamRef& stream,
                       bool may_waste) override;
  void trim(int device, size_t keep_bytes);

  Allocator& unwatched() { return allocator_; }
  OomCallbacks& oom_callbacks() { return allocator_.reclaimer().oom_callbacks(); }
  // Null unless debug mode is on.
  Debugger* debugger() { return debugger_ ? &*debugger_ : nullptr; }

 private:
  Address allocate_watched(Allocation allocation);
  Address allocate_guarded(const Allocation& allocation);
  void free_watched(Address address, Stream stream);
  void free_deferred_watched(Address address);
  void withhold(Address address, const Ending& ending);
  // For the frees that name no stream. True if debug mode has taken the block.
  bool intercept_free(Address address, uint32_t how);
  void free_lost(ContextMemory& memory, Address address);
  void tell_if_still_live(trace::Event failed_free) noexcept;
  uint64_t id_of(Stream stream, StreamIdentity identity, Context* home);
  Pool& pool_at(Address address);

  Directory& directory_;
  Driver& driver_;
  Allocator allocator_;
  std::optional<Debugger> debugger_;
};

}  // namespace gpumem::internal
