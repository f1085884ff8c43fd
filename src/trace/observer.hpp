// How the rest of the library tells labels and traces what it does.
#pragma once

#include <atomic>
#include <chrono>

#include "driver/driver.hpp"
#include "trace/trace_format.hpp"

namespace gpumem::internal {

enum Watcher : unsigned { kLabelWatcher = 1, kTraceWatcher = 2, kDebugWatcher = 4 };

// Bits of Watcher. While it is zero, reading it is all that inspection costs.
[[gnu::visibility("hidden")]] extern std::atomic<unsigned> watchers;

inline bool is_watched(unsigned by = ~0U) {
  return __builtin_expect((watchers.load(std::memory_order_relaxed) & by) != 0, 0);
}

// Zero is no label.
using LabelId = uint32_t;

// Fills in the time, the thread and, unless it is set, the label. Calls no driver.
// An allocation is told after it happens and a free before, so that two lives of one address never
// overlap. Of a free, it returns the label that the block had.
LabelId observe(trace::Event event) noexcept;

inline trace::Event event_of(trace::Type type, int device, int kind = 0, size_t bytes = 0) {
  trace::Event event{};
  event.type = type;
  event.device = static_cast<uint16_t>(device);
  event.kind = static_cast<uint8_t>(kind);
  event.bytes = bytes;
  return event;
}

inline uint64_t monotonic_ns() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<uint64_t>(std::chrono::nanoseconds(now).count());
}

// Runs `work`. In a trace, the event that `describe` then returns gets its duration.
template <class Work, class Describe>
void observe_timed(Work work, Describe describe) {
  if (!is_watched(kTraceWatcher)) return work();
  const uint64_t start = monotonic_ns();
  work();
  const uint64_t duration = monotonic_ns() - start;
  trace::Event event = describe();
  event.extra = duration;
  observe(event);
}

inline trace::Event wait_event(int device, uint64_t stream_id, uint32_t flags) {
  trace::Event event = event_of(trace::Type::wait, device);
  event.stream = stream_id;
  event.flags = flags;
  return event;
}

}  // namespace gpumem::internal
