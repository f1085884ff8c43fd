/** @file
 *  What a buffer, a vector and a slice of either can do with their elements. */
#ifndef GPUMEM_CPP_ELEMENTS_HPP
#define GPUMEM_CPP_ELEMENTS_HPP

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "copy.hpp"
#include "fill.hpp"
#include "span.hpp"
#include "stream_choice.hpp"

namespace gpumem {

template <class T, memory_kind Kind>
class buffer_slice;

namespace detail {
struct stream_choice_for;
}  // namespace detail

/** The common base of gpumem::buffer, gpumem::vector and gpumem::buffer_slice.
 *
 *  A call runs after the earlier work on the stream it is given. Without one, it runs after the
 *  work on the stream that the owner was made with, even if that stream is gone; for an owner made
 *  without, on the legacy stream.
 *
 *  A call is complete on return, unless its name ends in `_async`. The sizes of a copy's two sides
 *  must match; use slice() for a part. A fill of pinned memory, and a copy between it and other
 * host memory, is done by the host, so even an `_async` call then waits for the stream. */
template <class T, memory_kind Kind>
class elements {
 public:
  using value_type = detail::remove_cv_t<T>; /**< The element type. */
  static constexpr memory_kind kind = Kind;  /**< Where the elements live. */

  /** The first element's address. */
  T* data() noexcept { return data_; }
  /** @copydoc data() */
  const T* data() const noexcept { return data_; }
  /** The same address as an integer, such as a `CUdeviceptr`. */
  std::uint64_t address() const noexcept { return reinterpret_cast<std::uintptr_t>(data_); }
  /** The number of elements. */
  std::size_t size() const noexcept { return size_; }
  /** The number of bytes. */
  std::size_t size_bytes() const { return detail::bytes_of<T>(size_); }
  /** Whether there are no elements. */
  bool empty() const noexcept { return size_ == 0; }

  /** @name In pinned and managed memory only
   *  These do not wait for any stream.
   *  @{ */

  /** The start, for a loop. */
  T* begin() noexcept { return on_host(); }
  /** @copydoc begin() */
  const T* begin() const noexcept { return on_host(); }
  /** The end, for a loop. */
  T* end() noexcept { return on_host() + size_; }
  /** @copydoc end() */
  const T* end() const noexcept { return on_host() + size_; }
  /** Element `index`, unchecked. */
  T& operator[](std::size_t index) noexcept { return on_host()[index]; }
  /** @copydoc operator[]() */
  const T& operator[](std::size_t index) const noexcept { return on_host()[index]; }

  /** @} */

  /** The `count` elements from `offset` on. Throws if they are not all there. */
  buffer_slice<T, Kind> slice(std::size_t offset, std::size_t count) {
    sizes(__func__).require_within(offset, count, size_);
    return {span<T>(data_ + offset, count), own_};
  }

  /** @copydoc slice() */
  buffer_slice<const T, Kind> slice(std::size_t offset, std::size_t count) const {
    sizes(__func__).require_within(offset, count, size_);
    return {span<const T>(data_ + offset, count), own_};
  }

  /** Overwrites the elements with `src`. */
  void upload(host_range<const value_type> src, stream_view on = {}) {
    sizes(__func__).require_equal("elements", size_, src.size());
    auto&& work = choose_stream(on);
    transfer(api().gpumem_h2d, data_, src.data(), work);
  }

  /** Queues an upload(). A pageable `src` has been read on return; a pinned or managed one must
   *  stay unchanged until the stream has passed the copy. */
  void upload_async(host_range<const value_type> src, stream_view on = {}) {
    sizes(__func__).require_equal("elements", size_, src.size());
    auto&& work = choose_stream(on);
    transfer(work.may_queue() ? api().gpumem_h2d_async : api().gpumem_h2d, data_, src.data(), work);
  }

  /** Copies the elements into `dst`. */
  void download(host_range<value_type> dst, stream_view on = {}) const {
    sizes(__func__).require_equal("elements", dst.size(), size_);
    auto&& work = choose_stream(on);
    transfer(api().gpumem_d2h, dst.data(), data_, work);
  }

  /** Queues a download(). A pageable `dst` holds the data on return; a pinned or managed one does
   *  once the stream has passed the copy. */
  void download_async(host_range<value_type> dst, stream_view on = {}) const {
    sizes(__func__).require_equal("elements", dst.size(), size_);
    auto&& work = choose_stream(on);
    transfer(work.may_queue() ? api().gpumem_d2h_async : api().gpumem_d2h, dst.data(), data_, work);
  }

  /** Overwrites the elements with those of another owner or slice, in any kind of memory. Without
   *  `on` it runs after the work on the streams of both. The two must not overlap. */
  template <class U, memory_kind From>
  void copy_from(const elements<U, From>& src, stream_view on = {}) {
    take_elements(__func__, src, on, false);
  }

  /** Queues a copy_from(). `src` must stay unchanged until the stream has passed the copy. Without
   *  `on`, it first waits for the stream of `src`, unless both have the same gpumem::stream. */
  template <class U, memory_kind From>
  void copy_from_async(const elements<U, From>& src, stream_view on = {}) {
    take_elements(__func__, src, on, true);
  }

  /** The elements in a new `std::vector`. */
  GPUMEM_NODISCARD std::vector<value_type> to_vector(stream_view on = {}) const {
    return downloaded(on, std::is_same<value_type, bool>());
  }

  /** Sets every element to `value`. */
  void fill(const value_type& value, stream_view on = {}) {
    auto&& work = choose_stream(on);
    start_fill(value, work);
    work.complete();
  }

  /** Queues a fill(). `value` has been read on return. */
  void fill_async(const value_type& value, stream_view on = {}) {
    auto&& work = choose_stream(on);
    start_fill(value, work);
    if (!work.may_queue()) work.complete();
  }

  /** @cond */
 protected:
  friend struct detail::stream_choice_for;
  template <class, memory_kind>
  friend class elements;

  elements() noexcept = default;
  elements(span<T> range, stream_view own) noexcept
      : data_(range.data()), size_(range.size()), own_(own) {}
  elements(const elements&) noexcept = default;
  elements& operator=(const elements&) noexcept = default;
  ~elements() = default;

  void swap_elements(elements& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(own_, other.own_);
  }

  // An empty slice may point past the end of its block.
  detail::stream_choice choose_stream(stream_view on) const {
    return {own_, size_ != 0 ? data_ : nullptr, on};
  }

  template <class Copy>
  void transfer(Copy c_call, value_type* dst, const value_type* src,
                detail::stream_choice& work) const {
    if (Kind == memory_kind::pinned) {
      work.complete();
      if (size_ == 0) return;
      detail::require_host_memory(dst == data_ ? src : dst);
      std::memmove(static_cast<void*>(dst), static_cast<const void*>(src), size_bytes());
    } else {
      detail::require_ok(c_call(dst, src, size_bytes(), work.stream()));
    }
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
  stream_view own_;  // Its handle may be dead: only choose_stream() may use it.
                     /** @endcond */

 private:
  detail::size_check sizes(const char* call) const noexcept { return {call, data_}; }

  template <class U, memory_kind From>
  void take_elements(const char* call, const elements<U, From>& src, stream_view on,
                     bool is_async) {
    static_assert(std::is_same<const T, const U>::value, "both sides need the same element type");
    sizes(call).require_equal("elements", size_, src.size_);
    if (!on.given() && size_ != 0) {
      auto&& theirs = src.choose_stream({});
      if (!theirs.is_own() || !own_.get() || own_.get() != src.own_.get()) theirs.complete();
    }
    auto&& work = choose_stream(on);
    const gpumem_api_t& c = api();
    const bool queues = is_async && work.may_queue();
    if (From == memory_kind::pinned) {
      transfer(queues ? c.gpumem_h2d_async : c.gpumem_h2d, data_, src.data_, work);
    } else {
      const auto c_call = Kind == memory_kind::pinned
                              ? (queues ? c.gpumem_d2h_async : c.gpumem_d2h)
                              : (queues ? c.gpumem_d2d_async : c.gpumem_d2d);
      detail::require_ok(c_call(data_, src.data_, size_bytes(), work.stream()));
    }
  }

  T* on_host() const noexcept {
    static_assert(Kind != memory_kind::device,
                  "the host cannot touch device memory; use to_vector() or download()");
    return data_;
  }

  std::vector<value_type> downloaded(stream_view on, std::false_type /*is_bool*/) const {
    std::vector<value_type> host(size_);
    download(host, on);
    return host;
  }

  // A vector<bool> holds bits.
  std::vector<value_type> downloaded(stream_view on, std::true_type /*is_bool*/) const {
    const std::unique_ptr<value_type[]> unpacked(new value_type[size_]);
    download({unpacked.get(), size_}, on);
    return std::vector<value_type>(unpacked.get(), unpacked.get() + size_);
  }

  void start_fill(const value_type& value, detail::stream_choice& work) {
    detail::pageable_value<value_type> pageable(value);
    constexpr std::size_t each = sizeof(detail::raw_value<value_type>);
    if (Kind == memory_kind::pinned) {
      work.complete();
      for (std::size_t i = 0; i < size_; ++i)
        std::memcpy(static_cast<void*>(data_ + i), pageable.address(), each);
    } else {
      detail::fill_async(data_, pageable.address(), each, size_bytes(), work.stream());
    }
  }
};

#if !GPUMEM_HAS_CPP17
template <class T, memory_kind Kind>
constexpr memory_kind elements<T, Kind>::kind;
#endif

namespace detail {

// An owner's choice of stream, for functions that are not its members.
struct stream_choice_for : stream_choice {
  template <class T, memory_kind Kind>
  stream_choice_for(const elements<T, Kind>& owner, stream_view on)
      : stream_choice(owner.own_, owner.empty() ? nullptr : owner.data(), on) {}
};

}  // namespace detail

/** A checked part of a buffer or vector, which knows its owner's stream. It owns nothing, and is
 *  valid until the owner frees or moves its memory. */
template <class T, memory_kind Kind = memory_kind::device>
class buffer_slice : public elements<T, Kind> {
 public:
  /** Names the same elements as `other`. */
  buffer_slice(const buffer_slice& other) noexcept = default;

  /** Names the same elements as `other`, and copies none. So that `a.slice(0, n) = b.slice(0, n)`
   *  cannot be taken for a copy_from(), it does not compile. */
  buffer_slice& operator=(const buffer_slice& other) & noexcept = default;

 private:
  template <class, memory_kind>
  friend class elements;

  buffer_slice(span<T> range, stream_view own) noexcept : elements<T, Kind>(range, own) {}
};

}  // namespace gpumem

#endif
