// Sizes and addresses: units, checked arithmetic, and how messages spell them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>

#include "base/error.hpp"

namespace gpumem::internal {

// Most addresses here cannot be dereferenced on the host, so they are numbers, not pointers.
using Address = std::uintptr_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline char* pointer_to(Address address) { return reinterpret_cast<char*>(address); }

constexpr size_t KiB = 1024;
constexpr size_t MiB = KiB * KiB;
constexpr size_t GiB = KiB * MiB;
constexpr size_t kCacheLine = 64;
// A huge page on the host, and the unit in which devices map memory.
constexpr size_t kHugePage = 2 * MiB;
// More than any address space holds. Below it, sums and roundings of sizes cannot overflow.
constexpr size_t kAbsurdBytes = size_t{1} << 56;

constexpr size_t divide_up(size_t value, size_t step) { return (value + step - 1) / step; }
constexpr size_t round_up(size_t value, size_t step) { return divide_up(value, step) * step; }
constexpr size_t round_down(size_t value, size_t step) { return value / step * step; }
// By how much `value` is above `bound`, or zero.
constexpr size_t excess(size_t value, size_t bound) { return value - std::min(value, bound); }
constexpr bool is_power_of_two(size_t value) { return value && !(value & (value - 1)); }

// round_up() for a power of two, without a division.
constexpr size_t align_up(size_t value, size_t step) { return (value + step - 1) & ~(step - 1); }

// The addresses from `begin` up to, but without, `end`.
struct Span {
  size_t bytes() const { return end - begin; }
  bool is_empty() const { return end <= begin; }
  bool contains(Span inner) const { return begin <= inner.begin && inner.end <= end; }
  // Empty if the two do not overlap.
  Span clipped_to(Span bounds) const {
    const Address first = std::max(begin, bounds.begin);
    return {first, std::max(first, std::min(end, bounds.end))};
  }

  Address begin;
  Address end;
};

inline size_t checked_sum(size_t a, size_t b, const char* what) {
  size_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s overflows: %zu + %zu", what, a, b);
  }
  return sum;
}

inline size_t checked_product(size_t a, size_t b, const char* what) {
  size_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s overflows: %zu * %zu", what, a, b);
  }
  return product;
}

// "200 B" or "1.5 GiB", without allocating.
class Readable {
 public:
  explicit Readable(size_t bytes) {
    static constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    const int unit = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    const double scaled = static_cast<double>(bytes) / static_cast<double>(1ULL << 10 * unit);
    std::snprintf(text_, sizeof text_, "%.*f %s", unit ? 1 : 0, scaled, kUnits[unit]);
  }
  const char* c_str() const { return text_; }

 private:
  char text_[24] = {};
};

}  // namespace gpumem::internal
