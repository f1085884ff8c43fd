/** @file
 *  Events: points in a stream's work. */
#ifndef GPUMEM_CPP_EVENT_HPP
#define GPUMEM_CPP_EVENT_HPP

#include <memory>

#include "stream.hpp"

namespace gpumem {

/** Whether an event keeps the time. */
enum class timing {
  on, /**< elapsed_ms() accepts it. */
  off /**< Cheaper, for an event that only orders work. */
};

/** Owns an event. One that was never recorded is complete. Destroying it does not wait. */
class event {
 public:
  /** A new event on the current device that keeps the time. */
  event() : event(timing::on) {}

  /** A new event on the current device. */
  explicit event(timing clock) {
    gpumem_event_t raw = nullptr;
    const uint32_t flags = clock == timing::off ? uint32_t{GPUMEM_EVENT_NO_TIMING} : 0;
    detail::require_ok(api().gpumem_event_create(&raw, flags));
    handle_.reset(raw);
  }

  /** The `cudaEvent_t`. */
  gpumem_event_t get() const noexcept { return handle_.get(); }

  /** Lets it stand wherever a `cudaEvent_t` does. */
  operator gpumem_event_t() const noexcept { return get(); }

  /** Sets the event to the work queued so far on `on`. */
  void record(stream_view on = {}) { detail::require_ok(api().gpumem_event_record(get(), on)); }

  /** Waits until the event is complete. */
  void synchronize() const { detail::require_ok(api().gpumem_event_synchronize(get())); }

  /** Whether the event is complete. */
  bool done() const {
    int complete = 0;
    detail::require_ok(api().gpumem_event_query(&complete, get()));
    return complete != 0;
  }

 private:
  struct destroyer {
    void operator()(gpumem_event_t raw) const noexcept {
      detail::call_quietly(&gpumem_api_t::gpumem_event_destroy, raw);
    }
  };

  std::unique_ptr<CUevent_st, destroyer> handle_;
};

/** Waits for two recorded events and gives the milliseconds between them. */
inline float elapsed_ms(const event& start, const event& end) {
  start.synchronize();
  end.synchronize();
  float milliseconds = 0;
  detail::require_ok(api().gpumem_event_elapsed_ms(&milliseconds, start, end));
  return milliseconds;
}

}  // namespace gpumem

#endif
