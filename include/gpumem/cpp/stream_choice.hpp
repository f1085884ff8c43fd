/** @file
 *  Internal: which stream an owner's call runs on. */
#ifndef GPUMEM_CPP_STREAM_CHOICE_HPP
#define GPUMEM_CPP_STREAM_CHOICE_HPP

#include "device.hpp"
#include "stream.hpp"

namespace gpumem {
namespace detail {

// The stream for one call on an owner's `block`: the one that the caller names, or else the owner's
// own, or else the legacy stream of the block's device.
//
// An owner may outlive its stream, so that handle is used again only where this is known to be
// safe: for the legacy stream, and a gpumem::stream that still exists. Any other handle may be dead
// by now or, if per-thread, mean another stream. CUDA orders the legacy stream after every thread's
// own, so only a handle that may be dead costs a wait for the device.
class stream_choice {
 public:
  stream_choice(stream_view own, const void* block, stream_view named)
      : alive_(named.given() ? stream_ticket{} : own.ticket_, own.get()),
        device_(alive_ || named.given() ? GPUMEM_CURRENT_DEVICE : device_of(block)) {
    if (named.given()) {
      stream_ = named;
      is_own_ = own.given() && own.get() == named.get() && !is_per_thread(own) &&
                !(own.ticket_.slot && is_gone(own.ticket_, *own.ticket_.slot));
    } else if (alive_ || (own.given() && !own.get())) {
      stream_ = own;
      is_own_ = true;
    } else {
      behind_ = own.given() && block && !is_per_thread(own);
    }
  }

  // A stream that is ordered after the owner's earlier work.
  stream_view stream() {
    if (behind_) {
      device_synchronize();  // The work is on a stream that cannot be named.
      behind_ = false;
    }
    return stream_;
  }

  // False if the caller has no stream to order later work by, so that the call must complete.
  bool may_queue() const noexcept { return stream_.given(); }

  void complete() { stream().synchronize(); }

  // Whether a block that is allocated on stream() is safe on the owner's stream.
  bool is_own() const noexcept { return is_own_; }

 private:
  static bool is_per_thread(stream_view on) noexcept { return on.bits_ == per_thread_bits; }

  stream_hold alive_;
  device_guard device_;
  stream_view stream_;
  bool is_own_ = false;
  bool behind_ = false;
};

}  // namespace detail
}  // namespace gpumem

#endif
