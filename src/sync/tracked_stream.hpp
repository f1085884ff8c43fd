// A caller's stream together with its timeline, so that every question to the stream also counts as
// proof. It lives no longer than the call, because the caller may destroy the stream afterwards.
#pragma once

#include "sync/fence.hpp"

namespace gpumem::internal {

struct TrackedStream {
  Context& context() const { return timeline->clock().context(); }
  bool is_capturing() const { return capture == Capture::active; }
  // Whether it may be queried, waited for and given events. In a capture those would end it.
  bool is_executing() const { return capture == Capture::none; }

  void refuse_capture(const char* what) const {
    require_usable();
    if (is_capturing()) fail(GPUMEM_ERROR_NOT_CAPTURABLE, "%s cannot be captured in a graph", what);
  }
  void require_usable() const {
    if (capture != Capture::adjacent) return;
    fail(GPUMEM_ERROR_NOT_CAPTURABLE,
         "the stream's capture has failed, or it is the legacy stream while a blocking one "
         "captures");
  }

  // A fence behind the work queued so far, which will pass without another call on this stream.
  Fence mark() const {
    if (is_capturing()) return {timeline, timeline->mark_in_capture()};
    return {timeline, is_executing() ? timeline->mark(handle) : timeline->now()};
  }
  // The same, but it has passed already if the stream is idle.
  Fence query_or_mark() const { return is_executing() && is_idle() ? Fence{timeline, 0} : mark(); }

  bool is_idle() const {
    const Epoch epoch = timeline->advance();
    if (!context().is_idle(handle)) return false;
    timeline->prove(epoch);
    return true;
  }
  void wait() const {
    const Epoch epoch = timeline->advance();
    context().wait_for(handle);
    timeline->prove(epoch);
  }

  Stream handle;
  Capture capture;
  uint64_t id;  // of its owner; zero next to a capture
  // In a capture, that of its branch. Next to one, all streams, since this one has no id to go by.
  std::shared_ptr<Timeline> timeline;
};

}  // namespace gpumem::internal
