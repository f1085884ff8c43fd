/** @file
 *  Internal: telling whether a gpumem::stream still exists, and keeping it for one call.
 *
 *  This is a weak and a shared pointer, except that the weak one is free to copy and destroy. Every
 *  buffer has one, and `std::weak_ptr` would add a fifth to the time of allocating and freeing. */
#ifndef GPUMEM_CPP_STREAM_HOLD_HPP
#define GPUMEM_CPP_STREAM_HOLD_HPP

#include <atomic>
#include <cstdint>
#include <utility>

#include "library.hpp"

namespace gpumem {
namespace detail {

// The low bits count a stream's holds. The rest is a generation, which rises each time the slot is
// given to a new stream. Slots are never freed, so a ticket can always look at its own.
using stream_slot = std::atomic<std::uint64_t>;
constexpr std::uint64_t one_generation = std::uint64_t{1} << 20;

struct stream_ticket {
  stream_slot* slot = nullptr;
  std::uint64_t generation = 0;
};

inline bool is_gone(stream_ticket ticket, std::uint64_t seen) noexcept {
  return seen / one_generation != ticket.generation || seen % one_generation == 0;
}

struct stream_slots {
  stream_slot each[512];
  std::atomic<stream_slots*> more;
};

// Returns the ticket of a free slot, with one hold on it. Hidden for the same reason as api().
GPUMEM_HIDDEN inline stream_ticket claim_stream_slot() {
  static stream_slots first{};
  for (stream_slots* page = &first;; page = page->more) {
    for (stream_slot& slot : page->each) {
      std::uint64_t seen = slot;
      const std::uint64_t next = seen + one_generation;
      if (seen % one_generation == 0 && slot.compare_exchange_strong(seen, next + 1)) {
        stream_ticket ticket;
        ticket.slot = &slot;
        ticket.generation = next / one_generation;
        return ticket;
      }
    }
    if (!page->more) {
      auto* const added = new stream_slots{};
      stream_slots* none = nullptr;
      if (!page->more.compare_exchange_strong(none, added)) delete added;
    }
  }
}

// The last hold to go destroys the stream.
class stream_hold {
 public:
  stream_hold() noexcept = default;

  // Holds the stream of `ticket`, or nothing if that is gone.
  stream_hold(stream_ticket ticket, gpumem_stream_t raw) noexcept : handle_(raw) {
    if (!ticket.slot) return;
    std::uint64_t seen = *ticket.slot;
    do {
      if (is_gone(ticket, seen)) return;
    } while (!ticket.slot->compare_exchange_weak(seen, seen + 1));
    ticket_ = ticket;
  }

  // Holds a new stream.
  static stream_hold create(const gpumem_stream_options_t& options) {
    stream_hold first;
    first.ticket_ = claim_stream_slot();
    require_ok(api().gpumem_stream_create(&first.handle_, &options));
    return first;
  }

  stream_hold(stream_hold&& other) noexcept
      : ticket_(take(other.ticket_)), handle_(other.handle_) {}

  stream_hold& operator=(stream_hold&& other) noexcept {
    stream_hold taken(std::move(other));
    std::swap(ticket_, taken.ticket_);
    std::swap(handle_, taken.handle_);
    return *this;
  }

  ~stream_hold() {
    if (ticket_.slot && --*ticket_.slot % one_generation == 0 && handle_) {
      call_quietly(&gpumem_api_t::gpumem_stream_destroy, handle_);
    }
  }

  explicit operator bool() const noexcept { return ticket_.slot != nullptr; }
  stream_ticket ticket() const noexcept { return ticket_; }
  gpumem_stream_t handle() const noexcept { return handle_; }

 private:
  stream_ticket ticket_;
  gpumem_stream_t handle_ = nullptr;
};

}  // namespace detail
}  // namespace gpumem

#endif
