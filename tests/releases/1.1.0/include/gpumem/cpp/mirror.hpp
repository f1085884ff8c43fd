/** @file
 *  A host array paired with a device array. */
#ifndef GPUMEM_CPP_MIRROR_HPP
#define GPUMEM_CPP_MIRROR_HPP

#include <cstddef>
#include <cstring>
#include <memory>

#include "buffer.hpp"

namespace gpumem {

/** A position in a mirror's host array, in elements. */
enum class host_offset : std::size_t {};

/** A position in a mirror's device array, in elements. */
enum class device_offset : std::size_t {};

/** Owns a host array and a device array, and copies between them when told to. It can be moved, not
 *  copied, and treats streams as gpumem::buffer does. A copy is complete on return.
 *
 *  The host array is ordinary memory and starts as zero bytes; the device array starts
 *  uninitialised. The two offsets have their own types, so they cannot be swapped:
 *
 *      data.upload(gpumem::device_offset(100), gpumem::host_offset(0), 50); */
template <class T>
class mirror {
 public:
  /** Two empty arrays. Makes no call to the library. */
  mirror() noexcept = default;

  /** `count` elements on each side. */
  explicit mirror(std::size_t count, stream_view on = {}) : mirror(count, count, on) {}

  /** Sides of different lengths. */
  mirror(std::size_t host_count, std::size_t device_count, stream_view on = {})
      : mirror(host_count, device_count, request_options(), on) {}

  /** The same, with the device array allocated as the gpumem::request_options say. */
  mirror(std::size_t host_count, std::size_t device_count, detail::given_options options,
         stream_view on = {})
      : device_(device_count, options, on),
        host_(allocate_host(host_count)),
        host_count_(host_count) {
    clear_host();
  }

  /** The host array. */
  span<T> host() noexcept { return host_span(); }
  /** @copydoc host() */
  span<const T> host() const noexcept { return host_span(); }

  /** The device array. */
  buffer<T>& device() noexcept { return device_; }
  /** @copydoc device() */
  const buffer<T>& device() const noexcept { return device_; }

  /** Sets the host array to zero bytes. */
  void clear_host() noexcept {
    if (!host().empty()) std::memset(host_.get(), 0, host().size_bytes());
  }

  /** Copies to the device, from the start, as many elements as the shorter side has. */
  void upload(stream_view on = {}) { upload(device_offset{}, host_offset{}, shorter(), on); }

  /** Copies `count` elements to the device. Throws if they overrun either side. */
  void upload(device_offset dst, host_offset src, std::size_t count, stream_view on = {}) {
    device_slice(dst, count).upload(host_slice(src, count), on);
  }

  /** Copies to the host, from the start, as many elements as the shorter side has. */
  void download(stream_view on = {}) { download(host_offset{}, device_offset{}, shorter(), on); }

  /** Copies `count` elements to the host. Throws if they overrun either side. */
  void download(host_offset dst, device_offset src, std::size_t count, stream_view on = {}) {
    device_slice(src, count).download(host_slice(dst, count), on);
  }

 private:
  using host_array = std::unique_ptr<detail::raw_value<T>[]>;

  static host_array allocate_host(std::size_t count) {
    static_assert(GPUMEM_HAS_CPP17 || alignof(T) <= alignof(std::max_align_t),
                  "a mirror of an over-aligned type needs C++17");
    detail::bytes_of<T>(count);  // Reports an overflow as the device side does.
    return host_array(new detail::raw_value<T>[count]);
  }

  span<T> host_span() const noexcept {
    return {reinterpret_cast<T*>(host_.get()), host_ ? host_count_ : 0};
  }

  span<T> host_slice(host_offset offset, std::size_t count) {
    return host().slice(static_cast<std::size_t>(offset), count);
  }

  buffer_slice<T> device_slice(device_offset offset, std::size_t count) {
    return device_.slice(static_cast<std::size_t>(offset), count);
  }

  std::size_t shorter() const noexcept {
    return host().size() < device_.size() ? host().size() : device_.size();
  }

  buffer<T> device_;
  host_array host_;
  std::size_t host_count_ = 0;
};

}  // namespace gpumem

#endif
