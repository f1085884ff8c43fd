#include "base/copy_loop.hpp"

#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace gpumem::internal {
namespace {

#if defined(__x86_64__)

// Reading at several places at once keeps more cache misses in flight than one sweep does.
template <bool kDemotes>
[[gnu::target("avx2,cldemote")]] void copy_in_lanes(char* dst, const char* src, size_t bytes) {
  constexpr size_t kLanes = kDemotes ? 2 : 4;
  // How far reading runs ahead, and how far demoting stays behind so that the store has landed.
  constexpr size_t kDistance = 8 * kCacheLine;
  const size_t head = round_up(address_of(dst), kCacheLine) - address_of(dst);
  const size_t lane_bytes = (bytes - head) / (kLanes * kCacheLine) * kCacheLine;
  const size_t tail = head + kLanes * lane_bytes;
  std::memcpy(dst, src, head);
  for (size_t line = head; line < head + lane_bytes; line += kCacheLine) {
    for (size_t at = line; at < tail; at += lane_bytes) {
      _mm_prefetch(pointer_to(address_of(src) + at + kDistance),
                   kDemotes ? _MM_HINT_T1 : _MM_HINT_T0);
      const auto* const from = reinterpret_cast<const __m256i*>(src + at);
      auto* const to = reinterpret_cast<__m256i*>(dst + at);
      if constexpr (kDemotes) {
        _mm256_store_si256(to, _mm256_loadu_si256(from));
        _mm256_store_si256(to + 1, _mm256_loadu_si256(from + 1));
        if (at >= kDistance) _cldemote(dst + at - kDistance);
      } else {
        _mm256_stream_si256(to, _mm256_loadu_si256(from));
        _mm256_stream_si256(to + 1, _mm256_loadu_si256(from + 1));
      }
    }
  }
  std::memcpy(dst + tail, src + tail, bytes - tail);
  if constexpr (!kDemotes) _mm_sfence();
}

#endif

}  // namespace

bool can_demote() {
#if defined(__x86_64__)
  static const bool has_instruction = [] {
    unsigned unused = 0;
    unsigned features = 0;
    return __get_cpuid_count(7, 0, &unused, &unused, &features, &unused) && features & bit_CLDEMOTE;
  }();
  return has_instruction;
#else
  return false;
#endif
}

void copy_bytes([[maybe_unused]] CopyLoop loop, Address dst, Address src, size_t bytes) noexcept {
#if defined(__x86_64__)
  constexpr size_t kWorthLanes = 2 * KiB;
  if (loop != CopyLoop::cached && bytes >= kWorthLanes && __builtin_cpu_supports("avx2")) {
    const auto copy = loop == CopyLoop::demoting ? copy_in_lanes<true> : copy_in_lanes<false>;
    return copy(pointer_to(dst), pointer_to(src), bytes);
  }
#endif
  std::memcpy(pointer_to(dst), pointer_to(src), bytes);
}

}  // namespace gpumem::internal
