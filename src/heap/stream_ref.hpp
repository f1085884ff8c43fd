// A caller's stream, with its owner. It lives no longer than the call.
#pragma once

#include "heap/context_memory.hpp"
#include "sync/tracked_stream.hpp"

namespace gpumem::internal {

struct StreamRef : TrackedStream {
  ContextMemory& memory() const { return owner->memory(); }

  // Lets other streams have what this one has freed so far, as soon as its work is done.
  void seek_proof() const {
    if (!is_executing()) return;
    for (Heap& heap : owner->heaps()) {
      if (heap.wants_proof()) heap.on_proof_sought();
    }
    query_or_mark();
  }
  // For frees that named no stream, and so could not do it themselves.
  void seek_proof_if_wanted() const {
    const std::array<Heap, kKinds>& heaps = owner->heaps();
    if (std::any_of(heaps.begin(), heaps.end(), std::mem_fn(&Heap::wants_proof))) seek_proof();
  }

  Owner* owner;
};

}  // namespace gpumem::internal
