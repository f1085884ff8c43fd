#include "residency/host_copy.hpp"

#include "heap/collection.hpp"
#include "os/os.hpp"
#include "trace/labels.hpp"

namespace gpumem::internal {

HostLink::HostLink(Directory& directory, Context& context, Allocator& allocator,
                   ThreadPool& threads)
    : allocator_(allocator), threads_(threads), out_{}, back_{} {
  Cleanup undo([&] {
    for (const StreamRef* made : {&out_, &back_}) {
      if (made->handle) context.destroy_stream(made->handle);
    }
  });
  for (StreamRef* stream : {&out_, &back_}) {
    stream->handle = context.create_stream(0);
    *stream = directory.resolve_stream(stream->handle);
  }
  undo.dismiss();
}

// The block comes from the heap of the stream that reads it last, so its free needs no new fence.
Address HostCopy::allocate_pinned(bool may_grow) {
  Heap& heap = link_.back().owner->heap(GPUMEM_KIND_PINNED);
  Request request(bytes(), 0);
  Backlog backlog;
  if (!may_grow) return reuse(heap, request, backlog);
  try {
    return grow(heap, request, {});
  } catch (const Error& error) {
    if (error.status() == GPUMEM_ERROR_DEVICE_LOST) throw;
    return 0;
  }
}

std::unique_ptr<HostCopy> HostCopy::create(HostLink& link, Span span, LabelId label) {
  // Linux grants any amount, and kills the process that then touches too much.
  constexpr size_t kLeftToTheSystem = 256 * MiB;
  auto copy = std::make_unique<HostCopy>(link, span);
  copy->host_ = copy->allocate_pinned(false);
  if (!copy->host_) {
    if (host_available_bytes() < span.bytes() + kLeftToTheSystem) return nullptr;
    copy->host_ = copy->allocate_pinned(true);
  }
  copy->is_pinned_ = copy->host_ != 0;
  if (!copy->is_pinned_) {
    const size_t bytes = round_up(span.bytes(), kHugePage);
    if (!(copy->host_ = allocate_pages_to_pin(bytes))) return nullptr;
    link.threads_.touch_pages(copy->host_, bytes);
  } else if (is_watched()) {
    const LabelOverride of_the_region(label);
    trace::Event event = event_of(trace::Type::allocate, link.back().context().device(),
                                  GPUMEM_KIND_PINNED, span.bytes());
    event.address = copy->host_;
    observe(event);
  }
  return copy;
}

HostCopy::~HostCopy() {
  if (!host_) return;
  if (!is_pinned_) {
    release_pages(host_, round_up(bytes(), kHugePage));
    return;
  }
  if (is_watched()) {
    trace::Event event =
        event_of(trace::Type::free, link_.back().context().device(), GPUMEM_KIND_PINNED);
    event.address = host_;
    event.flags = trace::kDeferred;
    observe(event);
  }
  try {
    link_.allocator_.free_after(host_, {{link_.back().timeline, restored_at_}});
  } catch (const std::exception&) {
    // The application has freed the block, through a stale pointer of its own.
  }
}

Fence HostCopy::queue(Address dst, Address src, Direction direction,
                      const StreamRef& stream) const {
  Cleanup outlast_the_copy([&] { stream.context().drain(stream.handle); });
  stream.context().copy({dst}, {src}, bytes(), direction, stream.handle);
  Fence fence = stream.mark();
  outlast_the_copy.dismiss();
  return fence;
}

Fence HostCopy::save() { return queue(host_, span_.begin, GPUMEM_D2H, link_.out()); }

void HostCopy::restore() {
  restored_at_ = queue(span_.begin, host_, GPUMEM_H2D, link_.back()).epoch;
}

}  // namespace gpumem::internal
