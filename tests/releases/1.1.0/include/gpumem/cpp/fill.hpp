/** @file
 *  Internal: filling memory with an element of any size. */
#ifndef GPUMEM_CPP_FILL_HPP
#define GPUMEM_CPP_FILL_HPP

#include <cstddef>
#include <cstring>

#include "library.hpp"

namespace gpumem {
namespace detail {

// The shortest pattern that gpumem_fill_async() accepts and `value` consists of; 0 if none does.
inline std::size_t pattern_bytes(const unsigned char* value, std::size_t value_bytes) noexcept {
  for (std::size_t period = 1; period <= 16 && value_bytes % period == 0; period *= 2) {
    if (std::memcmp(value, value + period, value_bytes - period) == 0) return period;
  }
  return 0;
}

// Queues repeating the pageable `value` over `bytes` of device or managed memory.
inline void fill_async(void* dst, const void* value, std::size_t value_bytes, std::size_t bytes,
                       gpumem_stream_t on) {
  if (bytes == 0) return;
  const std::size_t period = pattern_bytes(static_cast<const unsigned char*>(value), value_bytes);
  if (period != 0) return require_ok(api().gpumem_fill_async(dst, value, period, bytes, on));

  // Upload one element, then double what is there until the range is full.
  require_ok(api().gpumem_h2d_async(dst, value, value_bytes, on));
  for (std::size_t filled = value_bytes; filled < bytes;) {
    const std::size_t step = filled < bytes - filled ? filled : bytes - filled;
    require_ok(api().gpumem_d2d_async(static_cast<char*>(dst) + filled, dst, step, on));
    filled += step;
  }
}

}  // namespace detail
}  // namespace gpumem

#endif
