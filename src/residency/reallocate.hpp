// Resizing a block with its contents.
#pragma once

#include "heap/allocator.hpp"
#include "transfer/transfers.hpp"

namespace gpumem::internal {

// The allocator as the caller knows it, with whatever watches it from above.
class CallersAllocator {
 public:
  virtual Address allocate(const gpumem_request_t& request, Context* home, int import_fd) = 0;
  virtual void free(Address address, Stream stream) = 0;
  virtual void free_deferred(Address address) = 0;
  virtual bool resize_in_place(const BlockView& block, size_t bytes, const StreamRef& stream,
                               bool may_waste) = 0;

 protected:
  ~CallersAllocator() = default;
};

// Returns where the block now is, or zero if it was freed.
Address reallocate(Directory& directory, CallersAllocator& allocator, Transfers& transfers,
                   Address address, size_t bytes, Stream handle);

}  // namespace gpumem::internal
