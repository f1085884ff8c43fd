/** @file
 *  The typed owner of a block. */
#ifndef GPUMEM_CPP_BUFFER_HPP
#define GPUMEM_CPP_BUFFER_HPP

#include <cstddef>
#include <initializer_list>
#include <utility>

#include "elements.hpp"
#include "pointer.hpp"

namespace gpumem {

template <class T>
class vector;

/** What filled_with() returns. */
template <class T>
struct fill_value {
  T value; /**< The value. */
};

/** Marks the initial value of a buffer's elements, so that it cannot be taken for their count:
 *
 *      gpumem::buffer<int> ones(100, gpumem::filled_with(1), stream); */
template <class T>
fill_value<T> filled_with(const T& value) {
  return {value};
}

/** Owns `size()` elements in device, pinned or managed memory. It can be moved, not copied.
 *
 *  A buffer made with a stream is ordered on it: use it there, or call record_use() after using it
 *  elsewhere. One made without is safe on any stream. That stays so for the buffer's life, whatever
 *  stream a later call is given. The destructor never waits or throws, and is safe after the stream
 *  has gone. */
template <class T, memory_kind Kind = memory_kind::device>
class buffer : public elements<T, Kind> {
 public:
  /** An empty buffer without a stream. Makes no call to the library. */
  buffer() noexcept = default;

  /** `count` uninitialised elements. */
  explicit buffer(std::size_t count, stream_view on = {})
      : buffer({detail::allocate<T>(Kind, count, on), count}, on, adopt{}) {}

  /** `count` uninitialised elements, allocated as the gpumem::request_options say. */
  buffer(std::size_t count, detail::given_options options, stream_view on = {})
      : buffer({detail::allocate<T>(detail::request_for<T>(Kind, count, on, options.value)), count},
               on, adopt{}) {}

  /** `count` elements that hold one value. In device memory and with a stream the fill is queued;
   *  otherwise it is complete on return. */
  template <class U>
  buffer(std::size_t count, const fill_value<U>& each, stream_view on = {}) : buffer(count, on) {
    start_with(each.value, on);
  }

  /** A copy of `src`. Into device memory and with a stream it is queued, as by upload_async();
   *  otherwise it is complete on return. A pinned or managed `src` is read after the work on `on`.
   */
  explicit buffer(host_range<const T> src, stream_view on = {}) : buffer(src.size(), on) {
    const bool by_host = Kind != memory_kind::device && !src.empty();
    if (by_host && detail::require_host_memory(src.data()) && on.given()) on.synchronize();
    detail::initialize(Kind, this->data_, src.data(), src.size(), on);
  }

  /** `count` uninitialised elements in the region of `in`, made with its stream. A resize keeps
   *  the buffer in that region, unless it has had no elements in between. */
  buffer(std::size_t count, const lease& in)
      : buffer({detail::allocate<T>(count, in), count}, in.stream(), adopt{}) {
    static_assert(Kind == memory_kind::device, "a region holds device memory");
  }

  /** `count` elements that hold one value, in the region of `in`. The fill is queued. */
  template <class U>
  buffer(std::size_t count, const fill_value<U>& each, const lease& in) : buffer(count, in) {
    start_with(each.value, in.stream());
  }

  /** A copy of `src` in the region of `in`, which is queued on its stream. */
  buffer(host_range<const T> src, const lease& in) : buffer(src.size(), in) {
    detail::initialize(Kind, this->data_, src.data(), src.size(), in.stream());
  }

  /** The listed values in the region of `in`. */
  buffer(std::initializer_list<T> values, const lease& in)
      : buffer(host_range<const T>(values), in) {}

  /** The listed values. As with `std::vector`, `buffer<int>{5}` holds one value. But with a stream
   *  the values need braces of their own: `buffer<int>({5}, stream)`. */
  buffer(std::initializer_list<T> values, stream_view on = {})
      : buffer(host_range<const T>(values), on) {}

  /** Takes over the block and stream of `other`, which becomes empty. */
  buffer(buffer&& other) noexcept { swap(other); }

  /** Frees the block, and takes over the block and stream of `other`. */
  buffer& operator=(buffer&& other) noexcept {
    buffer(std::move(other)).swap(*this);
    return *this;
  }

  /** Frees the block without waiting. */
  ~buffer() { deleter{}(this->data_); }

  /** A second buffer with the same contents, made with `on` or else with this one's stream. It is
   *  in no region. In device memory the copy is queued on that stream; otherwise it is complete on
   *  return. As for any copy, order a second stream after the work that wrote this buffer. */
  GPUMEM_NODISCARD buffer clone(stream_view on = {}) const {
    auto&& work = this->choose_stream(on);
    place where = home();
    where.region = nullptr;
    if (on.given()) where.options.device = GPUMEM_CURRENT_DEVICE;
    buffer twin =
        on.given() ? buffer(this->size_, where.options, on) : sibling(this->size_, work, where);
    twin.take_contents(*this, work, on.given() || work.is_own());
    return twin;
  }

  /** Changes the size, keeping the elements that fit; new ones are uninitialised. The address may
   *  change, but not the device. On failure nothing does. On a second stream it first waits for the
   *  buffer's own: for the whole device, if that is gone or a bare `cudaStream_t`. */
  void resize(std::size_t count, stream_view on = {}) {
    if (count == this->size_) return;
    auto&& work = this->choose_stream(on);
    if (work.is_own()) return reallocate(count, work);
    if (on.given() && this->own_.given() && !this->empty()) {
      auto&& own = this->choose_stream({});
      own.complete();
    }
    buffer resized = sibling(count, work, home(), on);
    resized.take_contents(*this, work, false);
    swap(resized);
  }

  /** Changes the size, leaving every element uninitialised. The old block is freed first, so that
   *  the two need not fit at once; on failure the buffer is empty. */
  void resize_and_discard(std::size_t count, stream_view on = {}) {
    if (count == this->size_) return;
    auto&& work = this->choose_stream(on);
    const place before = home();
    delete_object(this->data_, on);
    this->data_ = nullptr;
    this->size_ = 0;
    *this = sibling(count, work, before, on);
  }

  /** Gives up the block, for delete_object() or any of the C API's frees, and becomes empty. */
  GPUMEM_NODISCARD T* release() noexcept {
    this->size_ = 0;
    return detail::take(this->data_);
  }

  /** Exchanges blocks and streams with `other`. */
  void swap(buffer& other) noexcept { this->swap_elements(other); }

 private:
  friend class vector<T>;
  struct adopt {};

  buffer(span<T> block, stream_view own, adopt /*tag*/) noexcept : elements<T, Kind>(block, own) {}

  struct place {
    request_options options;
    gpumem_region_t region;
  };

  // A block whose context is lost can still be replaced. If pinned, it has become ordinary memory.
  place home() const {
    const gpumem_pointer_info_t info = detail::block_around(this->data_);
    place found{request_options(), info.region};
    if (info.block) found.options.device = info.device;
    found.options.alignment = info.alignment;
    return found;
  }

  template <class U>
  void start_with(const U& value, stream_view on) {
    static_assert(std::is_convertible<U, T>::value,
                  "the value does not convert to the element type");
    if (Kind == memory_kind::device) return this->fill_async(static_cast<T>(value), on);
    // The host may use a new block at once, so this waits for no stream.
    const T each = static_cast<T>(value);
    for (std::size_t i = 0; i < this->size_; ++i)
      detail::initialize(Kind, this->data_ + i, std::addressof(each), 1, on);
  }

  // A new buffer with this one's stream. If the block cannot be allocated on that stream, it is
  // made safe on all of them.
  buffer sibling(std::size_t count, detail::stream_choice& work, place where,
                 stream_view on = {}) const {
    auto request =
        detail::request_for<T>(Kind, count, work.is_own() ? work.stream() : on, where.options);
    if (!work.is_own()) request.flags = GPUMEM_REQUEST_SYNC;
    request.region = where.region;
    return {{detail::allocate<T>(request), count}, this->own_, adopt{}};
  }

  void take_contents(const buffer& src, detail::stream_choice& work, bool queued) {
    const std::size_t count = this->size_ < src.size_ ? this->size_ : src.size_;
    if (count == 0) return;
    if (Kind == memory_kind::pinned) {
      work.complete();
      detail::initialize(Kind, this->data_, src.data_, count, {});
    } else if (queued && Kind == memory_kind::device) {
      gpumem::copy_async(this->data_, src.data_, count, work.stream());
    } else {
      gpumem::copy(this->data_, src.data_, count, work.stream());
    }
  }

  void reallocate(std::size_t count, detail::stream_choice& work) {
    void* block = this->data_;
    if (block) {
      detail::require_ok(api().gpumem_realloc(&block, detail::bytes_of<T>(count), work.stream()));
    } else {
      block = detail::allocate<T>(Kind, count, work.stream());  // With its kind and alignment.
    }
    this->data_ = static_cast<T*>(block);
    this->size_ = count;
  }
};

#if GPUMEM_HAS_CPP17
/** Takes the element type from the range. */
template <class Range>
buffer(const Range&, stream_view = {})
    -> buffer<detail::remove_cv_t<detail::element_of<const Range>>>;

/** Takes the element type from the range. */
template <class Range>
buffer(const Range&, const lease&) -> buffer<detail::remove_cv_t<detail::element_of<const Range>>>;

/** Takes the element type from the value. */
template <class T, class... Where>
buffer(std::size_t, const fill_value<T>&, const Where&...) -> buffer<T>;
#endif

/** A buffer in page-locked host memory, for copies that are direct and truly asynchronous. */
template <class T>
using pinned_buffer = buffer<T, memory_kind::pinned>;

/** A buffer that both the host and kernels can use. */
template <class T>
using managed_buffer = buffer<T, memory_kind::managed>;

}  // namespace gpumem

#endif
