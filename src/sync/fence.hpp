// A fence is a point on a timeline. Memory may be reused once the fences of all its work have
// passed.
#pragma once

#include <memory>
#include <vector>

#include "sync/timeline.hpp"

namespace gpumem::internal {

// What it takes to see a fence pass, from the cheapest up.
enum class Wait : uint8_t {
  none,    // it has passed
  event,   // a wait for the one stream, through an event that is recorded already
  device,  // there is no such event, so only a wait for all of the context's streams will do
  never    // it passes when a graph is destroyed, which is up to the application
};

Wait wait_needed_for(const Timeline& timeline, Epoch epoch);

struct Fence {
  // As the epoch: whatever is queued until the memory is freed. The free closes such a fence.
  static constexpr Epoch kOpen = kForever;

  bool has_passed() const { return !timeline || timeline->has_reached(epoch); }
  // The same, but asks the driver if need be.
  bool poll() const {
    if (!has_passed()) timeline->poll();
    return has_passed();
  }

  std::shared_ptr<Timeline> timeline;
  Epoch epoch = 0;
};

// At most one fence for each timeline. It has no lock of its own.
class FenceSet {
 public:
  const std::vector<Fence>& fences() const { return fences_; }

  // Keeps the later of two fences on one timeline.
  void add(const Fence& fence);
  void add(const FenceSet& others);
  bool is_open_on(const Timeline* timeline) const;

  // Closes the open fences at the present. `last` was marked by this very free, so it also stands
  // for an open one on its timeline. Without `last`, this allocates nothing.
  void close(const Fence& last = {});
  // Forgets the open fences on the streams of `clock`, whose work is known to be done or absent.
  void drop_open_fences(const ContextClock& clock) noexcept;

  bool have_passed() const;
  // The same, but asks the driver if need be.
  bool poll() const;
  // Whether all have passed but the one on `timeline`.
  bool await_only(const Timeline& timeline) const;
  Wait wait_needed() const;
  // Blocks until all have passed. None may be a graph's.
  void wait() const;

 private:
  Fence* find(const Timeline* timeline);

  std::vector<Fence> fences_;
};

}  // namespace gpumem::internal
