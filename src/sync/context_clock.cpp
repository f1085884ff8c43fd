#include "sync/context_clock.hpp"

#include "base/atomics.hpp"
#include "base/vectors.hpp"
#include "driver/profiler.hpp"
#include "trace/observer.hpp"

namespace gpumem::internal {

void ContextClock::keep_up_with(Epoch epoch) {
  if (epoch % kStride == 0) raise_to(now_, epoch);
}

void ContextClock::wait_for_device() { wait_by(&Context::wait_for_all_streams); }

void ContextClock::wait_sparing_captures() { wait_by(&Context::wait_sparing_captures); }

void ContextClock::wait_by(void (Context::*wait)()) {
  // The step comes first. Work that is queued during the wait then falls into a later epoch.
  const Epoch covered = now_.fetch_add(kStride) + kStride - 1;
  ++device_waits_;
  const ProfilerRange range("wait for the device");
  observe_timed([&] { (context_.*wait)(); },
                [&] { return wait_event(context_.device(), 0, trace::kForDevice); });
  raise_to(proven_, covered);
}

Event ContextClock::take_event() {
  std::unique_lock lock(lock_);
  if (!spare_events_.empty()) {
    Event const event = spare_events_.back();
    spare_events_.pop_back();
    return event;
  }
  reserve_one_more(spare_events_, events_made_);
  ++events_made_;
  lock.unlock();
  return context_.create_event(false);
}

void ContextClock::put_back(Event event) noexcept {
  const std::lock_guard lock(lock_);
  spare_events_.push_back(event);
}

}  // namespace gpumem::internal
