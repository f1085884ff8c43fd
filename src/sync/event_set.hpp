// Events behind the unfinished work of several streams. Unlike a fence, an event is something that
// another stream can wait for on the device.
#pragma once

#include "sync/tracked_stream.hpp"

namespace gpumem::internal {

// It has no lock of its own. No stream that is passed in may be capturing.
class EventSet {
 public:
  EventSet() = default;
  EventSet(const EventSet&) = delete;
  EventSet& operator=(const EventSet&) = delete;
  ~EventSet();

  // Adds the stream's work so far. A failure changes nothing.
  void add(const TrackedStream& stream);
  // Has the stream's later work wait for all of the set's.
  void precede(const TrackedStream& stream);
  // Whether all of the work is done. What it learns counts as proof for the streams' timelines.
  bool poll();

 private:
  struct Entry {
    bool precedes(uint64_t id) const { return stream_id == id || follower_id == id; }

    Fence fence;
    Event event;
    uint64_t stream_id;
    uint64_t follower_id;  // of the last stream that was told to wait for it
  };

  template <class IsDone>
  void remove_if(IsDone is_done);

  std::vector<Entry> entries_;
};

}  // namespace gpumem::internal
