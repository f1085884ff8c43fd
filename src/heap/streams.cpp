#include "heap/streams.hpp"

#include "trace/observer.hpp"

namespace gpumem::internal {

template <class Handle>
Handle Streams::remember(Handles& handles, Handle handle, Context& context,
                         void (Context::*destroy_it)(Handle) noexcept) {
  Cleanup undo([&] { (context.*destroy_it)(handle); });
  const std::lock_guard lock(mutex_);
  handles[handle] = &context;
  undo.dismiss();
  return handle;
}

Context* Streams::context_of(const Handles& handles, const void* handle) {
  const std::lock_guard lock(mutex_);
  const auto found = handles.find(handle);
  return found == handles.end() ? nullptr : found->second;
}

Context& Streams::forget(Handles& handles, const void* handle, const char* creator) {
  const std::lock_guard lock(mutex_);
  const auto entry = handles.extract(handle);
  if (!entry)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is not from %s, or was destroyed already", handle,
         creator);
  return *entry.mapped();
}

Stream Streams::create(int device, int priority) {
  Context& context = directory_.driver().context_on(device);
  Stream const stream = context.create_stream(priority);
  Cleanup undo([&] { context.destroy_stream(stream); });
  const StreamRef ref = directory_.resolve_stream(stream);
  undo.dismiss();
  remember(streams_, stream, context, &Context::destroy_stream);
  ref.owner->heap(GPUMEM_KIND_DEVICE).set_handle(stream);
  return stream;
}

void Streams::destroy(Stream stream) {
  if (Context* const context = context_of(streams_, stream); context && context->is_alive()) {
    try {
      end_timeline(stream);
    } catch (const Error& error) {
      // A faulted device must still let its streams go.
      if (error.status() != GPUMEM_ERROR_DEVICE_LOST) throw;
    }
  }
  forget(streams_, stream, "gpumem_stream_create").destroy_stream(stream);
}

// Every block that the stream allocated becomes idle with its last work, whenever it is freed.
void Streams::end_timeline(Stream stream) {
  const StreamRef ref = directory_.resolve_stream(stream);
  ref.refuse_capture("letting go of a stream");
  ref.owner->heap(GPUMEM_KIND_DEVICE).set_handle(nullptr);
  if (ref.is_idle()) {
    ref.timeline->end();
  } else {
    ref.timeline->mark(stream, /*is_last=*/true);
  }
}

void Streams::detach(Stream stream) {
  const StreamRef ref = directory_.resolve_stream(stream);
  ref.refuse_capture("letting go of a stream");
  ref.seek_proof();
  ref.memory().tidy(false);
}

void Streams::synchronize(Stream stream) {
  const StreamRef ref = directory_.resolve_stream(stream);
  ref.refuse_capture("a wait for the stream");
  observe_timed([&] { ref.wait(); }, [&] { return wait_event(ref.context().device(), ref.id, 0); });
  ref.memory().tidy(false);
}

void Streams::synchronize_all(Context& context) {
  directory_.memory_of(context);
  directory_.for_each_memory(context.device(), [](ContextMemory& memory) {
    memory.clock().wait_for_device();
    memory.tidy(true);
  });
}

bool Streams::query(Stream stream) {
  const StreamRef ref = directory_.resolve_stream(stream);
  ref.refuse_capture("a query of the stream");
  if (!ref.is_idle()) return false;
  ref.memory().tidy(false);
  return true;
}

Context& Streams::context_to_queue_on(Stream stream) {
  const StreamRef ref = directory_.resolve_stream(stream);
  ref.require_usable();
  return ref.context();
}

Event Streams::create_event(bool timed) {
  Driver& driver = directory_.driver();
  Context& context = driver.context_on(driver.current_device());
  return remember(events_, context.create_event(timed), context, &Context::destroy_event);
}

void Streams::destroy_event(Event event) {
  forget(events_, event, "gpumem_event_create").destroy_event(event);
}

}  // namespace gpumem::internal
