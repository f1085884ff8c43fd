/** @file
 *  An untyped owner of device memory, with typed copies. */
#ifndef GPUMEM_CPP_BYTE_BUFFER_HPP
#define GPUMEM_CPP_BYTE_BUFFER_HPP

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "buffer.hpp"

namespace gpumem {

/** Owns device bytes whose type each call chooses. It can be moved, not copied, and treats streams
 *  as gpumem::buffer does. A copy is complete on return, and must cover the buffer exactly.
 *
 *  A `Range` is anything that a gpumem::host_range accepts; for a pointer and a count, pass
 *  `gpumem::span<T>(pointer, count)`. */
class byte_buffer {
 public:
#if GPUMEM_HAS_CPP17
  using byte = std::byte; /**< `std::byte`, or before C++17 `unsigned char`. */
#else
  using byte = unsigned char;
#endif

  /** An empty buffer without a stream. Makes no call to the library. */
  byte_buffer() noexcept = default;

  /** `count` uninitialised bytes. */
  explicit byte_buffer(std::size_t count, stream_view on = {}) : bytes_(count, on) {}

  /** `count` uninitialised bytes, allocated as the gpumem::request_options say. */
  byte_buffer(std::size_t count, detail::given_options options, stream_view on = {})
      : bytes_(count, options, on) {}

  /** The bytes of `src`. With a stream the copy is queued, as by upload_async(). */
  template <class Range, class = detail::element_of<const Range>>
  explicit byte_buffer(const Range& src, stream_view on = {}) : bytes_(bytes_in(src), on) {}

  /** `count` uninitialised bytes in the region of `in`. */
  byte_buffer(std::size_t count, const lease& in) : bytes_(count, in) {}

  /** The bytes of `src` in the region of `in`. The copy is queued on its stream. */
  template <class Range, class = detail::element_of<const Range>>
  byte_buffer(const Range& src, const lease& in) : bytes_(bytes_in(src), in) {}

  /** The buffer underneath, for slices, fills, clones and queued copies. */
  buffer<byte>& bytes() noexcept { return bytes_; }
  /** @copydoc bytes() */
  const buffer<byte>& bytes() const noexcept { return bytes_; }

  /** The first byte's address. */
  void* data() noexcept { return bytes_.data(); }
  /** @copydoc data() */
  const void* data() const noexcept { return bytes_.data(); }
  /** The same address as an integer, such as a `CUdeviceptr`. */
  std::uint64_t address() const noexcept { return bytes_.address(); }
  /** The number of bytes. */
  std::size_t size_bytes() const noexcept { return bytes_.size(); }

  /** The bytes as elements, for a kernel. Throws unless they make a whole number of them. */
  template <class T>
  span<T> as() {
    return {static_cast<T*>(data()), count_of<T>(__func__)};
  }

  /** @copydoc as() */
  template <class T>
  span<const T> as() const {
    return {static_cast<const T*>(data()), count_of<T>(__func__)};
  }

  /** Overwrites the bytes with those of `src`. */
  template <class Range>
  void upload(const Range& src, stream_view on = {}) {
    const span<const byte> host = bytes_in(src);
    detail::size_check{__func__, data()}.require_equal("bytes", size_bytes(), host.size());
    bytes_.upload(host, on);
  }

  /** Copies the bytes into `dst`. */
  template <class Range>
  void download(Range&& dst, stream_view on = {}) const {
    static_assert(detail::keeps_writes<Range, byte>::value, "a download into a temporary is lost");
    const span<byte> host = bytes_in(dst);
    detail::size_check{__func__, data()}.require_equal("bytes", host.size(), size_bytes());
    bytes_.download(host, on);
  }

  /** Overwrites the bytes with those of one value. */
  template <class T>
  void upload_value(const T& value, stream_view on = {}) {
    upload(span<const T>(std::addressof(value), 1), on);
  }

  /** The bytes as one value. */
  template <class T>
  GPUMEM_NODISCARD T download_value(stream_view on = {}) const {
    detail::raw_value<T> host;
    download(span<T>(host.address(), 1), on);
    return host.value();
  }

  /** The bytes as elements in a new `std::vector`. Throws unless they make a whole number. */
  template <class T>
  GPUMEM_NODISCARD std::vector<T> to_vector(stream_view on = {}) const {
    std::vector<T> host(count_of<T>(__func__));
    download(host, on);
    return host;
  }

  /** As buffer::resize(), in bytes. */
  void resize(std::size_t count, stream_view on = {}) { bytes_.resize(count, on); }

  /** As buffer::resize_and_discard(), in bytes. */
  void resize_and_discard(std::size_t count, stream_view on = {}) {
    bytes_.resize_and_discard(count, on);
  }

  /** As buffer::release(). */
  GPUMEM_NODISCARD void* release() noexcept { return bytes_.release(); }

 private:
  template <class Range, class T = detail::element_of<Range>,
            class Byte = typename std::conditional<std::is_const<T>::value, const byte, byte>::type>
  static span<Byte> bytes_in(Range& range) {
    const host_range<T> host = range;
    return {reinterpret_cast<Byte*>(host.data()), detail::bytes_of<T>(host.size())};
  }

  template <class T>
  std::size_t count_of(const char* call) const {
    static_assert(alignof(T) <= detail::block_alignment, "use gpumem::buffer for this alignment");
    const std::size_t each = detail::bytes_of<T>(1);
    if (size_bytes() % each != 0) {
      detail::fail(GPUMEM_ERROR_INVALID_ARGUMENT,
                   "gpumem: %s: %zu bytes are no whole number of elements of %zu",
                   detail::size_check{call, data()}.subject().text, size_bytes(), each);
    }
    return size_bytes() / each;
  }

  buffer<byte> bytes_;
};

}  // namespace gpumem

#endif
