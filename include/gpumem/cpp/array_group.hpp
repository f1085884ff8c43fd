/** @file
 *  Arrays of one length that are allocated and moved together. */
#ifndef GPUMEM_CPP_ARRAY_GROUP_HPP
#define GPUMEM_CPP_ARRAY_GROUP_HPP

#include <cstddef>
#include <vector>

#include "buffer.hpp"

namespace gpumem {

/** Owns `size()` arrays of `length()` uninitialised elements each, in one block. Every array is
 *  aligned as a block is. It can be moved, not copied, and treats streams as gpumem::buffer does.
 *
 *  A device or managed group is uploaded and downloaded in one batch, which is complete on return.
 *  The host side is a pinned group, or a list of pointers to `length()` elements each. */
template <class T, memory_kind Kind = memory_kind::device>
class array_group {
 public:
  /** No arrays. Makes no call to the library. */
  array_group() noexcept = default;

  /** `arrays` arrays of `count` elements each. */
  array_group(std::size_t arrays, std::size_t count, stream_view on = {})
      : array_group(arrays, count, request_options(), on) {}

  /** The same, allocated as the gpumem::request_options say. Every array gets their alignment. */
  array_group(std::size_t arrays, std::size_t count, detail::given_options options,
              stream_view on = {})
      : storage_(detail::checked_product(arrays, stride(count, options.value)), options, on),
        length_(count) {
    pointers_.reserve(arrays);
    for (std::size_t i = 0; i < arrays; ++i)
      pointers_.push_back(storage_.data() + i * stride(count, options.value));
  }

  /** The number of arrays. */
  std::size_t size() const noexcept { return pointers_.size(); }

  /** The number of elements in each. */
  std::size_t length() const noexcept { return pointers_.empty() ? 0 : length_; }

  /** Array number `index`. Throws if there is none. */
  buffer_slice<T, Kind> operator[](std::size_t index) {
    return storage_.slice(offset_of(index), length_);
  }

  /** @copydoc operator[]() */
  buffer_slice<const T, Kind> operator[](std::size_t index) const {
    return storage_.slice(offset_of(index), length_);
  }

  /** The arrays' addresses, as a list in host memory. */
  span<T* const> pointers() noexcept { return {pointers_.data(), pointers_.size()}; }
  /** @copydoc pointers() */
  span<const T* const> pointers() const noexcept { return {pointers_.data(), pointers_.size()}; }

  /** Overwrites each array with its partner in `srcs`, which must list size() pointers. */
  void upload(host_range<const T* const> srcs, stream_view on = {}) {
    move_all(__func__, pointers(), srcs, GPUMEM_H2D, on);
  }

  /** Overwrites each array with its partner in `src`, which must have the same shape. */
  void upload(const array_group<T, memory_kind::pinned>& src, stream_view on = {}) {
    sizes(__func__).require_equal("elements per array", length(), src.length());
    upload(src.pointers(), on);
  }

  /** Copies each array to its partner in `dsts`, which must list size() pointers. */
  void download(host_range<T* const> dsts, stream_view on = {}) const {
    move_all(__func__, dsts, pointers(), GPUMEM_D2H, on);
  }

  /** Copies each array to its partner in `dst`, which must have the same shape. */
  void download(array_group<T, memory_kind::pinned>& dst, stream_view on = {}) const {
    sizes(__func__).require_equal("elements per array", dst.length(), length());
    download(dst.pointers(), on);
  }

 private:
  // `count`, rounded up so that the next array is aligned too.
  static std::size_t stride(std::size_t count, const request_options& options) {
    std::size_t step = detail::block_alignment;
    if (options.alignment > step) step = options.alignment;
    for (std::size_t each = detail::bytes_of<T>(1); step > 1 && each % 2 == 0; each /= 2) step /= 2;
    return detail::checked_sum(count, step - 1) / step * step;
  }

  std::size_t offset_of(std::size_t index) const {
    if (index >= size()) {
      detail::fail(GPUMEM_ERROR_INVALID_ARGUMENT, "gpumem: a group of %zu has no array %zu", size(),
                   index);
    }
    return static_cast<std::size_t>(pointers_[index] - storage_.data());
  }

  detail::size_check sizes(const char* call) const { return {call, storage_.data()}; }

  void move_all(const char* call, span<T* const> dsts, span<const T* const> srcs,
                gpumem_direction_t direction, stream_view on) const {
    static_assert(
        Kind != memory_kind::pinned,
        "a pinned group is the host side: pass it to a device group's upload or download");
    const std::vector<gpumem_copy_t> copies = detail::pair_up(sizes(call), dsts, srcs, length_);
    detail::stream_choice_for work(storage_, on);
    detail::copy_batch(copies, direction, work.stream());
  }

  buffer<T, Kind> storage_;
  std::vector<T*> pointers_;
  std::size_t length_ = 0;
};

/** A group on the host. */
template <class T>
using pinned_array_group = array_group<T, memory_kind::pinned>;

}  // namespace gpumem

#endif
