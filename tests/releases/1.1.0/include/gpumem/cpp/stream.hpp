/** @file
 *  Streams: one that you own, and a view of anybody's. */
#ifndef GPUMEM_CPP_STREAM_HPP
#define GPUMEM_CPP_STREAM_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "library.hpp"
#include "stream_hold.hpp"

namespace gpumem {
namespace detail {

class stream_choice;

// GPUMEM_STREAM_PER_THREAD as a number, since the cast to a pointer is no constant expression.
constexpr std::uintptr_t per_thread_bits = 2;

}  // namespace detail

// What a null stream means becomes a template argument, so that files with and without
// `--default-stream per-thread` can be linked together.
/** @cond */
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define GPUMEM_DETAIL_DEFAULT_STREAM detail::per_thread_bits
#else
#define GPUMEM_DETAIL_DEFAULT_STREAM 0
#endif
/** @endcond */

/** The type of every stream parameter: a gpumem::stream, a `cudaStream_t`, `nullptr` for
 *  #GPUMEM_STREAM_DEFAULT, or nothing. A bare `0` does not compile, so that a number is never
 *  taken for one. */
class stream_view {
 public:
  /** No stream: what an omitted argument is. */
  constexpr stream_view() noexcept = default;

  /** A `cudaStream_t`, #GPUMEM_STREAM_PER_THREAD or `nullptr`. */
  template <class Handle,
            detail::enable_if_t<std::is_same<Handle, gpumem_stream_t>::value ||
                                    std::is_same<Handle, std::nullptr_t>::value,
                                int> = 0,
            std::uintptr_t Default = GPUMEM_DETAIL_DEFAULT_STREAM>
  constexpr stream_view(Handle raw) noexcept : bits_(bits_of(raw, Default)), given_(true) {}

  /** Whether this names a stream. `nullptr` does; an omitted argument does not. */
  constexpr bool given() const noexcept { return given_; }

  /** The `cudaStream_t`; `nullptr` if none was given. */
  constexpr gpumem_stream_t get() const noexcept {
    return bits_ ? reinterpret_cast<gpumem_stream_t>(bits_) : nullptr;
  }

  /** Lets it stand wherever a `cudaStream_t` does. */
  constexpr operator gpumem_stream_t() const noexcept { return get(); }

  /** Waits for the work queued so far. */
  void synchronize() const { detail::require_ok(api().gpumem_stream_synchronize(get())); }

  /** Whether the work queued so far is complete. */
  bool done() const {
    int complete = 0;
    detail::require_ok(api().gpumem_stream_query(&complete, get()));
    return complete != 0;
  }

  /** Makes later work wait for `point`, a gpumem::event or a `cudaEvent_t`. The host goes on. */
  void wait(gpumem_event_t point) const {
    detail::require_ok(api().gpumem_stream_wait_event(get(), point));
  }

 private:
  friend class lease;
  friend class stream;
  friend class detail::stream_choice;

  static constexpr std::uintptr_t bits_of(gpumem_stream_t raw, std::uintptr_t if_null) noexcept {
    return raw ? reinterpret_cast<std::uintptr_t>(raw) : if_null;
  }

  std::uintptr_t bits_ = 0;
  detail::stream_ticket ticket_;  // Set for a gpumem::stream alone.
  bool given_ = false;
};

/** Options of a new gpumem::stream. */
struct stream_options {
  int device = GPUMEM_CURRENT_DEVICE; /**< The device's ordinal. */
  int priority = 0;                   /**< As in CUDA: lower runs first. */
};

/** Owns a stream that does not synchronise with the legacy stream. Destroying it does not wait:
 *  queued work still runs, and memory that was allocated on it stays valid. */
class stream : public stream_view {
 public:
  /** A new stream on the current device. */
  stream() : stream(stream_options{}) {}

  /** A new stream with `options`. */
  explicit stream(const stream_options& options) {
    gpumem_stream_options_t raw{};
    raw.struct_size = sizeof raw;
    if (options.device != GPUMEM_CURRENT_DEVICE) raw.on_device = GPUMEM_DEVICE(options.device);
    raw.priority = options.priority;
    hold_ = detail::stream_hold::create(raw);
    bits_ = reinterpret_cast<std::uintptr_t>(hold_.handle());
    ticket_ = hold_.ticket();
    given_ = true;
  }

  /** Takes over the stream; `other` then names none. */
  stream(stream&& other) noexcept
      : stream_view(detail::take<stream_view>(other)), hold_(std::move(other.hold_)) {}

  /** Destroys this stream and takes over that of `other`. */
  stream& operator=(stream&& other) noexcept {
    stream_view::operator=(detail::take<stream_view>(other));
    hold_ = std::move(other.hold_);
    return *this;
  }

 private:
  detail::stream_hold hold_;
};

/** Keeps the block around `ptr` from reuse until the work queued so far on `on` is done. Call it
 *  *after* launching work on a stream other than the one that the block's owner was made with. */
inline void record_use(const void* ptr, stream_view on) {
  detail::require_ok(api().gpumem_record_use(ptr, on));
}

}  // namespace gpumem

#endif
