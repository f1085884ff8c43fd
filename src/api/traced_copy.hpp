// Copies as a trace records them.
#pragma once

#include "api/runtime.hpp"

namespace gpumem::internal {

inline trace::Event copy_event(size_t bytes, size_t pieces, Direction direction,
                               const StreamRef& stream, Completion completion) {
  trace::Event event = event_of(trace::Type::copy, stream.context().device(), direction, bytes);
  event.stream = stream.id;
  event.address = pieces;
  event.flags = completion == Completion::awaited ? trace::kAwaited : 0;
  return event;
}

inline void traced_copy(Address dst, Address src, size_t bytes, Direction direction,
                        const StreamRef& stream, Completion completion) {
  observe_timed([&] { runtime().transfers.copy(dst, src, bytes, direction, stream, completion); },
                [&] { return copy_event(bytes, 1, direction, stream, completion); });
}

}  // namespace gpumem::internal
