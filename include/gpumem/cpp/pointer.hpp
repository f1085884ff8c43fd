/** @file
 *  Single objects and arrays behind raw and standard smart pointers.
 *
 *  The name says what the argument is: an `_object` call takes none, a `_value` call the initial
 *  value, and an `_array` call a count. No constructor or destructor runs, and only a `_value` is
 *  initialised. Memory made with a stream is ordered on it; memory made without is safe on any. */
#ifndef GPUMEM_CPP_POINTER_HPP
#define GPUMEM_CPP_POINTER_HPP

#include <cstddef>
#include <cstring>
#include <memory>
#include <type_traits>

#include "copy.hpp"
#include "element.hpp"
#include "region.hpp"
#include "stream.hpp"

namespace gpumem {

/** Frees a block of any kind as gpumem_free_deferred() does: it never waits or throws, and is safe
 *  after the block's stream has gone. */
struct deleter {
  /** Frees `ptr`. */
  void operator()(const void* ptr) const noexcept {
    if (ptr) detail::call_quietly(&gpumem_api_t::gpumem_free_deferred, const_cast<void*>(ptr));
  }
};

/** A `std::unique_ptr` that frees with gpumem. */
template <class T>
using unique_ptr = std::unique_ptr<T, deleter>;

/** How an owner's block is allocated. A resize keeps the device and the alignment, unless the owner
 *  has had no elements in between. */
struct request_options {
  int device = GPUMEM_CURRENT_DEVICE; /**< The device's ordinal. A stream must be one of its own. */
  std::size_t alignment = 0; /**< A power of two up to 2 MiB, if 256 and the type's are too few. */
  bool no_wait = false; /**< As #GPUMEM_REQUEST_NO_WAIT, for this allocation and no later one. */
};

namespace detail {

// The type of a parameter for request_options. Braces are never taken for it: `{}` means no stream,
// and `{0, 0, 0}` was meant as a value.
struct given_options {
  template <class Options, enable_if_t<std::is_same<Options, request_options>::value, int> = 0>
  given_options(const Options& given) noexcept : value(given) {}

  request_options value;
};

// Makes a parameter that must be a `Wanted` a deduced one. An overload with such a parameter is not
// named by `make_unique_array<T>` alone, so a program can still take that function's address.
template <class Given, class Wanted>
using deduced_as = enable_if_t<std::is_base_of<Wanted, Given>::value, int>;

// Hidden for the same reason as stats().
template <class T>
GPUMEM_HIDDEN gpumem_request_t request_for(memory_kind kind, std::size_t count, stream_view on,
                                           const request_options& options = {}) {
  gpumem_request_t request{};
  request.struct_size = sizeof request;
  request.bytes = bytes_of<T>(count);
  request.stream = on;
  request.kind = static_cast<gpumem_kind_t>(kind);
  if (options.device != GPUMEM_CURRENT_DEVICE) request.on_device = GPUMEM_DEVICE(options.device);
  request.alignment = options.alignment;
  if (alignof(T) > block_alignment && alignof(T) > options.alignment)
    request.alignment = alignof(T);
  if (!on.given()) request.flags = GPUMEM_REQUEST_SYNC;
  if (options.no_wait) request.flags |= GPUMEM_REQUEST_NO_WAIT;
  return request;
}

template <class T>
T* allocate(const gpumem_request_t& request) {
  void* block = nullptr;
  require_ok(api().gpumem_malloc_ex(&block, &request));
  return static_cast<T*>(block);
}

template <class T>
T* allocate(memory_kind kind, std::size_t count, stream_view on) {
  if (kind != memory_kind::device || alignof(T) > block_alignment || !on.given()) {
    return allocate<T>(request_for<T>(kind, count, on));
  }
  // The common case has a faster call of its own.
  void* block = nullptr;
  require_ok(api().gpumem_malloc(&block, bytes_of<T>(count), on));
  return static_cast<T*>(block);
}

template <class T>
T* allocate(std::size_t count, const lease& in) {
  gpumem_request_t request = request_for<T>(memory_kind::device, count, in.stream());
  request.region = in.get();
  return allocate<T>(request);
}

// Gives a new block its first contents. Without a stream it must be ready for all of them.
template <class T>
void initialize(memory_kind kind, T* dst, const T* src, std::size_t count, stream_view on) {
  if (kind != memory_kind::device) {
    if (count != 0)
      std::memcpy(static_cast<void*>(dst), static_cast<const void*>(src), bytes_of<T>(count));
  } else if (on.given()) {
    gpumem::upload_async(dst, src, count, on);
  } else {
    gpumem::upload(dst, src, count);
  }
}

}  // namespace detail

/** One uninitialised `T`. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD unique_ptr<T> make_unique_object(stream_view on = {}) {
  return unique_ptr<T>(detail::allocate<T>(Kind, 1, on));
}

/** One `T` that holds `value`. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD unique_ptr<T> make_unique_value(const T& value, stream_view on = {}) {
  unique_ptr<T> object = gpumem::make_unique_object<T, Kind>(on);
  detail::pageable_value<T> pageable(value);
  detail::initialize(Kind, object.get(), pageable.address(), 1, on);
  return object;
}

/** `count` uninitialised elements. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD unique_ptr<T[]> make_unique_array(std::size_t count, stream_view on = {}) {
  return unique_ptr<T[]>(detail::allocate<T>(Kind, count, on));
}

/** `count` uninitialised elements, allocated as the gpumem::request_options say. */
template <class T, memory_kind Kind = memory_kind::device, class Options,
          detail::deduced_as<Options, request_options> = 0>
GPUMEM_NODISCARD unique_ptr<T[]> make_unique_array(std::size_t count, const Options& options,
                                                   stream_view on = {}) {
  return unique_ptr<T[]>(detail::allocate<T>(detail::request_for<T>(Kind, count, on, options)));
}

/** One uninitialised `T` in the region of the gpumem::lease `in`, made with its stream. */
template <class T, class Lease, detail::deduced_as<Lease, lease> = 0>
GPUMEM_NODISCARD unique_ptr<T> make_unique_object(const Lease& in) {
  return unique_ptr<T>(detail::allocate<T>(1, in));
}

/** `count` uninitialised elements in the region of the gpumem::lease `in`, made with its stream. */
template <class T, class Lease, detail::deduced_as<Lease, lease> = 0>
GPUMEM_NODISCARD unique_ptr<T[]> make_unique_array(std::size_t count, const Lease& in) {
  return unique_ptr<T[]>(detail::allocate<T>(count, in));
}

/** One uninitialised `T`. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD std::shared_ptr<T> make_shared_object(stream_view on = {}) {
  return gpumem::make_unique_object<T, Kind>(on);
}

/** One `T` that holds `value`. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD std::shared_ptr<T> make_shared_value(const T& value, stream_view on = {}) {
  return gpumem::make_unique_value<T, Kind>(value, on);
}

/** `count` uninitialised elements, as a pointer to the first. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD std::shared_ptr<T> make_shared_array(std::size_t count, stream_view on = {}) {
  return unique_ptr<T>(detail::allocate<T>(Kind, count, on));
}

/** One uninitialised `T`, for delete_object() to free. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD T* new_object(stream_view on = {}) {
  return gpumem::make_unique_object<T, Kind>(on).release();
}

/** One `T` that holds `value`, for delete_object() to free. */
template <class T, memory_kind Kind = memory_kind::device>
GPUMEM_NODISCARD T* new_value(const T& value, stream_view on = {}) {
  return gpumem::make_unique_value<T, Kind>(value, on).release();
}

/** Frees a new_object(), a new_value() or what an owner has released, without waiting. It is reused
 *  only after the work so far on the stream it was made with, and on `on`. Throws if `ptr` is
 *  neither null nor a live block. */
inline void delete_object(const void* ptr, stream_view on = {}) {
  void* block = const_cast<void*>(ptr);
  detail::require_ok(on.given() ? api().gpumem_free(block, on) : api().gpumem_free_deferred(block));
}

}  // namespace gpumem

#endif
