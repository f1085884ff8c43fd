/** @file
 *  A device array that grows. */
#ifndef GPUMEM_CPP_VECTOR_HPP
#define GPUMEM_CPP_VECTOR_HPP

#include <cstddef>
#include <memory>
#include <utility>

#include "buffer.hpp"

namespace gpumem {

/** Owns device elements that you can append to. It can be moved, not copied, and treats streams as
 *  gpumem::buffer does. Growth that fails changes nothing. */
template <class T>
class vector : public elements<T, memory_kind::device> {
 public:
  /** An empty vector without a stream. Makes no call to the library. */
  vector() noexcept = default;

  /** An empty vector. When it is full it doubles its capacity, and its address may change. */
  explicit vector(stream_view on) noexcept
      : elements<T, memory_kind::device>({}, on),
        storage_({}, this->own_, typename buffer<T>::adopt{}) {}

  /** An empty vector in the region of `in`, made with its stream. It grows within that region,
   *  unless shrink_to_fit() has left it no capacity. */
  explicit vector(const lease& in)
      : elements<T, memory_kind::device>({}, in.stream()), storage_(1, in) {
    this->data_ = storage_.data();
  }

  /** An empty vector with room for `count` elements, or one, allocated as `options` say. */
  GPUMEM_NODISCARD static vector with_capacity(std::size_t count, const request_options& options,
                                               stream_view on = {}) {
    vector made(on);
    made.storage_ = buffer<T>(count != 0 ? count : 1, options, on);
    made.data_ = made.storage_.data();
    return made;
  }

  /** An empty vector that grows to at most `max_count` elements with no copy and no change of
   *  address, and takes memory only as it grows. Needs #GPUMEM_FEATURE_GROWABLE. */
  GPUMEM_NODISCARD static vector with_fixed_address(std::size_t max_count, stream_view on = {}) {
    if (max_count == 0) {
      detail::fail(GPUMEM_ERROR_INVALID_ARGUMENT,
                   "gpumem: a fixed address needs a maximum above 0");
    }
    gpumem_request_t request = detail::request_for<T>(memory_kind::device, 0, on);
    request.max_bytes = detail::bytes_of<T>(max_count);
    vector fixed(on);
    fixed.data_ = fixed.storage_.data_ = detail::allocate<T>(request);
    fixed.fixed_address_ = true;
    return fixed;
  }

  /** Takes over the elements and stream of `other`, which becomes empty. */
  vector(vector&& other) noexcept { swap(other); }

  /** Frees the elements, and takes over the elements and stream of `other`. */
  vector& operator=(vector&& other) noexcept {
    vector(std::move(other)).swap(*this);
    return *this;
  }

  /** How many elements fit before it must grow. */
  std::size_t capacity() const noexcept { return storage_.size(); }

  /** Makes the capacity at least `count`. */
  void reserve(std::size_t count, stream_view on = {}) {
    if (count > capacity()) set_capacity(count, on);
  }

  /** Frees the capacity beyond size(). */
  void shrink_to_fit(stream_view on = {}) { set_capacity(this->size_, on); }

  /** Changes the size, keeping the elements that fit; new ones are uninitialised. */
  void resize(std::size_t count, stream_view on = {}) {
    make_room(count, on);
    this->size_ = count;
  }

  /** Makes the size zero and keeps the capacity. */
  void clear() noexcept { this->size_ = 0; }

  /** Adds `src` at the end. On the vector's own stream the copy is queued, as by upload_async(). On
   *  another it is complete on return, because a later growth would not wait for it. */
  void append(host_range<const T> src, stream_view on = {}) {
    const std::size_t count = detail::checked_sum(this->size_, src.size());
    make_room(count, on);
    auto end = storage_.slice(this->size_, src.size());
    if (!on.given() || storage_.choose_stream(on).is_own()) {
      end.upload_async(src, on);
    } else {
      end.upload(src, on);
    }
    this->size_ = count;
  }

  /** Adds one element at the end; `value` has been read on return. Each call is a copy to the
   *  device, so prefer append() for many. */
  void push_back(const T& value, stream_view on = {}) {
    detail::pageable_value<T> pageable(value);
    append({pageable.address(), 1}, on);
  }

  /** Exchanges elements and streams with `other`. */
  void swap(vector& other) noexcept {
    this->swap_elements(other);
    storage_.swap(other.storage_);
    std::swap(fixed_address_, other.fixed_address_);
  }

 private:
  void make_room(std::size_t count, stream_view on) {
    if (count <= capacity()) return;
    const bool doubles = !fixed_address_ && count / 2 < capacity();
    set_capacity(doubles ? 2 * capacity() : count, on);
  }

  void set_capacity(std::size_t count, stream_view on) {
    if (fixed_address_) {
      auto&& work = storage_.choose_stream(on);
      storage_.reallocate(count, work);
      if (!work.is_own()) work.complete();
    } else {
      storage_.resize(count, on);
    }
    this->data_ = storage_.data();
  }

  buffer<T> storage_;
  bool fixed_address_ = false;
};

}  // namespace gpumem

#endif
