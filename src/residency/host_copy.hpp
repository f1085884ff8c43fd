// Where the bytes of an evicted page are kept, and the streams that carry them there and back.
#pragma once

#include "heap/allocator.hpp"
#include "os/thread_pool.hpp"

namespace gpumem::internal {

// One for each context that has regions. Thread-safe. Its streams are gpumem's own and wait for no
// other, so a copy is never held up by the application's work.
class HostLink {
 public:
  HostLink(Directory& directory, Context& context, Allocator& allocator, ThreadPool& threads);

  // For the host, and for the device. They last as long as the context.
  const StreamRef& out() const { return out_; }
  const StreamRef& back() const { return back_; }

 private:
  friend class HostCopy;

  Allocator& allocator_;
  ThreadPool& threads_;
  StreamRef out_;
  StreamRef back_;
};

// Host memory for one span of device memory: a pinned block, or ordinary pages if the pinned limit
// leaves no room. It has no lock of its own.
class HostCopy {
 public:
  // Null if the host has no room. It neither waits for the device nor asks the callbacks.
  static std::unique_ptr<HostCopy> create(HostLink& link, Span span, LabelId label);
  HostCopy(HostLink& link, Span span) : link_(link), span_(span) {}
  HostCopy(const HostCopy&) = delete;
  HostCopy& operator=(const HostCopy&) = delete;
  // A save must be complete by now, but a restore need not be.
  ~HostCopy();

  size_t bytes() const { return span_.bytes(); }
  bool is_pinned() const { return is_pinned_; }

  // These two queue the copy on the link's streams. If they fail, none of it is left running.
  Fence save();
  void restore();

 private:
  Address allocate_pinned(bool may_grow);
  Fence queue(Address dst, Address src, Direction direction, const StreamRef& stream) const;

  HostLink& link_;
  const Span span_;
  Address host_ = 0;
  bool is_pinned_ = false;
  Epoch restored_at_ = 0;
};

}  // namespace gpumem::internal
