/** @file
 *  Typed copies between pointers of your own. Counts are elements.
 *
 *  A pointer knows no stream, so without one these run on CUDA's legacy stream. A call is complete
 *  on return, and its `_async` twin follows the rules of gpumem_h2d_async() and its kin. */
#ifndef GPUMEM_CPP_COPY_HPP
#define GPUMEM_CPP_COPY_HPP

#include <cstddef>
#include <type_traits>
#include <vector>

#include "element.hpp"
#include "size_check.hpp"
#include "span.hpp"
#include "stream.hpp"

namespace gpumem {

/** Copies `count` elements from the host to the device. */
template <class T>
void upload(T* dst, const T* src, std::size_t count, stream_view on = {}) {
  detail::require_ok(api().gpumem_h2d(dst, src, detail::bytes_of<T>(count), on));
}

/** Copies `count` elements from the device to the host. */
template <class T>
void download(T* dst, const T* src, std::size_t count, stream_view on = {}) {
  detail::require_ok(api().gpumem_d2h(dst, src, detail::bytes_of<T>(count), on));
}

/** Copies `count` elements within or between devices. */
template <class T>
void copy(T* dst, const T* src, std::size_t count, stream_view on = {}) {
  detail::require_ok(api().gpumem_d2d(dst, src, detail::bytes_of<T>(count), on));
}

/** Queues an upload(). */
template <class T>
void upload_async(T* dst, const T* src, std::size_t count, stream_view on = {}) {
  detail::require_ok(api().gpumem_h2d_async(dst, src, detail::bytes_of<T>(count), on));
}

/** Queues a download(). */
template <class T>
void download_async(T* dst, const T* src, std::size_t count, stream_view on = {}) {
  detail::require_ok(api().gpumem_d2h_async(dst, src, detail::bytes_of<T>(count), on));
}

/** Queues a copy(). */
template <class T>
void copy_async(T* dst, const T* src, std::size_t count, stream_view on = {}) {
  detail::require_ok(api().gpumem_d2d_async(dst, src, detail::bytes_of<T>(count), on));
}

/** Writes one value to the device. */
template <class T>
void upload_value(T* dst, const detail::not_deduced<T>& value, stream_view on = {}) {
  gpumem::upload(dst, std::addressof(value), 1, on);
}

/** Reads one value from the device. */
template <class T>
GPUMEM_NODISCARD T download_value(const T* src, stream_view on = {}) {
  detail::raw_value<T> host;
  gpumem::download(host.address(), src, 1, on);
  return host.value();
}

namespace detail {

template <class T>
std::vector<gpumem_copy_t> pair_up(size_check sizes, span<T* const> dsts, span<const T* const> srcs,
                                   std::size_t count) {
  sizes.require_equal("arrays", dsts.size(), srcs.size());
  const std::size_t bytes = bytes_of<T>(count);
  std::vector<gpumem_copy_t> copies(dsts.size());
  for (std::size_t i = 0; i < copies.size(); ++i) copies[i] = {dsts[i], srcs[i], bytes};
  return copies;
}

inline void copy_batch(const std::vector<gpumem_copy_t>& copies, gpumem_direction_t direction,
                       gpumem_stream_t on) {
  require_ok(api().gpumem_copy_batch(copies.data(), copies.size(), direction, on));
}

}  // namespace detail

/** Uploads `count` elements from each of `srcs` to its partner in `dsts`, as one batch. The lists
 *  must be equally long. Name the type: `upload_batch<float>({d_x, d_y}, {x, y}, n)`. */
template <class T>
void upload_batch(host_range<T* const> dsts, host_range<const T* const> srcs, std::size_t count,
                  stream_view on = {}) {
  detail::copy_batch(detail::pair_up<T>({__func__, nullptr}, dsts, srcs, count), GPUMEM_H2D, on);
}

/** The reverse of upload_batch(). */
template <class T>
void download_batch(host_range<T* const> dsts, host_range<const T* const> srcs, std::size_t count,
                    stream_view on = {}) {
  detail::copy_batch(detail::pair_up<T>({__func__, nullptr}, dsts, srcs, count), GPUMEM_D2H, on);
}

}  // namespace gpumem

#endif
