// What all the timelines of one context share: the effect of a wait for the device, and events.
#pragma once

#include <atomic>
#include <vector>

#include "base/spin_lock.hpp"
#include "driver/driver.hpp"

namespace gpumem::internal {

// A stretch of a timeline. All work that is queued between two proofs has the same epoch. Zero is
// the distant past, which every timeline has reached.
using Epoch = uint64_t;

// A wait for the device must prove every stream's timeline without visiting any. So each timeline
// counts on from this clock's epoch, and has reached at least what this clock has. The clock moves
// in strides, which leaves the timelines room to count between two of its steps.
//
// Thread-safe. Its one lock guards the spare events, and no other is taken under it.
class ContextClock {
 public:
  static constexpr Epoch kStride = Epoch{1} << 16;

  // `device_waits` counts the waits of all of the device's contexts.
  ContextClock(Driver& driver, Context& context, std::atomic<uint64_t>& device_waits)
      : driver_(driver), context_(context), device_waits_(device_waits) {}

  Driver& driver() const { return driver_; }
  Context& context() const { return context_; }

  Epoch now() const { return now_.load(std::memory_order_acquire); }
  Epoch proven() const { return proven_; }
  // For a timeline that is about to count past the present stride.
  void keep_up_with(Epoch epoch);

  // The wait that a caller has asked for. As in CUDA, it ends any capture in the context.
  void wait_for_device();
  // The wait that gpumem makes of its own accord, which must not cost anybody a capture.
  void wait_sparing_captures();

  // Events last as long as the context, because a timeline may die where CUDA must not be called.
  Event take_event();
  void put_back(Event event) noexcept;

 private:
  void wait_by(void (Context::*wait)());

  std::atomic<Epoch> now_{kStride};
  std::atomic<Epoch> proven_{0};
  Driver& driver_;
  Context& context_;
  std::atomic<uint64_t>& device_waits_;

  alignas(kCacheLine) SpinLock lock_;
  std::vector<Event> spare_events_;  // has room for every event made, so put_back() cannot fail
  size_t events_made_ = 0;
};

}  // namespace gpumem::internal
