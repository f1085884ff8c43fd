// Streams and events on the caller's behalf. Every wait doubles as proof for the heaps.
#pragma once

#include "heap/directory.hpp"

namespace gpumem::internal {

class Streams {
 public:
  explicit Streams(Directory& directory) : directory_(directory) {}

  Stream create(int device, int priority);
  void destroy(Stream stream);
  void detach(Stream stream);
  void synchronize(Stream stream);
  // Those of every context that gpumem knows on the device of `context`.
  void synchronize_all(Context& context);
  bool query(Stream stream);
  // For calls that need nothing but the stream's context.
  Context& context_to_queue_on(Stream stream);

  Event create_event(bool timed);
  void destroy_event(Event event);

 private:
  using Handles = std::unordered_map<const void*, Context*>;

  void end_timeline(Stream stream);
  template <class Handle>
  Handle remember(Handles& handles, Handle handle, Context& context,
                  void (Context::*destroy_it)(Handle) noexcept);
  Context* context_of(const Handles& handles, const void* handle);
  Context& forget(Handles& handles, const void* handle, const char* creator);

  Directory& directory_;
  std::mutex mutex_;
  // So that a second destroy is an error, and one after the context's loss is harmless.
  Handles streams_;
  Handles events_;
};

}  // namespace gpumem::internal
