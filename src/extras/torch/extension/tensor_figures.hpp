// PyTorch's statistics for one device, over the tensors in gpumem and those in PyTorch's own pools.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>
#include <gpumem/inspect.h>

#include <algorithm>

namespace gpumem::pytorch {

// As PyTorch counts a tensor.
inline size_t rounded(size_t bytes) { return (bytes + 511) / 512 * 512; }
inline bool is_large(size_t bytes) { return bytes > size_t{1} << 20; }

// Its owner locks it.
class TensorFigures {
 public:
  using Stats = c10::CachingDeviceAllocator::DeviceStats;

  // `sign` is 1 for an allocation, and -1 for a free.
  void count(size_t bytes, int sign) {
    const size_t amounts[] = {1, rounded(bytes), bytes};
    for (size_t i = 0; i < std::size(kCounted); ++i) {
      for (const size_t pool : {kAll, is_large(bytes) ? kLarge : kSmall}) {
        Stat& stat = (ours_.*kCounted[i])[pool];
        (sign > 0 ? stat.allocated : stat.freed) += static_cast<int64_t>(amounts[i]);
        stat.current += sign * static_cast<int64_t>(amounts[i]);
        stat.peak = std::max(stat.peak, stat.current + (theirs_.*kCounted[i])[pool].current);
      }
    }
  }
  void count_refusal() { ++ours_.num_ooms; }

  // After each call that may have changed the figures of PyTorch's allocator.
  void update(const Stats& theirs) {
    theirs_ = theirs;
    for_each([](Stat& ours, int64_t both) { ours.peak = std::max(ours.peak, both); });
  }
  void reset_peaks() {
    for_each([](Stat& ours, int64_t both) { ours.peak = both; });
  }
  void reset_totals() {
    for_each([](Stat& ours, int64_t /*both*/) { ours.allocated = ours.freed = 0; });
    ours_.num_ooms = 0;
  }

  Stats combined(const gpumem_stats_t& pool) const {
    Stats all = theirs_;
    all.num_ooms += ours_.num_ooms;
    for (const size_t type : {kAll, kSmall, kLarge}) {
      for (const auto field : kCounted) add((all.*field)[type], (ours_.*field)[type]);
      add(all.active[type], ours_.allocation[type]);
      add(all.active_bytes[type], ours_.allocated_bytes[type]);
    }
    // gpumem has one pool for all sizes.
    for (const size_t type : {kAll, kLarge}) {
      all.reserved_bytes[type].current += static_cast<int64_t>(pool.reserved_bytes);
      all.reserved_bytes[type].peak += static_cast<int64_t>(pool.peak_reserved_bytes);
      all.segment[type].current += static_cast<int64_t>(pool.segments);
      all.inactive_split_bytes[type].current += static_cast<int64_t>(pool.stranded_bytes);
    }
    return all;
  }
  size_t allocated_bytes() const {
    return static_cast<size_t>(ours_.allocated_bytes[kAll].current +
                               theirs_.allocated_bytes[kAll].current);
  }
  size_t reserved_by_pytorch() const {
    return static_cast<size_t>(theirs_.reserved_bytes[kAll].current);
  }

 private:
  using Stat = c10::CachingAllocator::Stat;
  using Type = c10::CachingAllocator::StatType;
  static constexpr auto kAll = static_cast<size_t>(Type::AGGREGATE);
  static constexpr auto kSmall = static_cast<size_t>(Type::SMALL_POOL);
  static constexpr auto kLarge = static_cast<size_t>(Type::LARGE_POOL);
  static constexpr c10::CachingAllocator::StatArray Stats::*kCounted[] = {
      &Stats::allocation, &Stats::allocated_bytes, &Stats::requested_bytes};

  static void add(Stat& sum, const Stat& ours) {
    sum.current += ours.current;
    sum.allocated += ours.allocated;
    sum.freed += ours.freed;
    sum.peak = ours.peak;
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (const auto field : kCounted) {
      for (const size_t pool : {kAll, kSmall, kLarge}) {
        Stat& ours = (ours_.*field)[pool];
        visit(ours, ours.current + (theirs_.*field)[pool].current);
      }
    }
  }

  Stats ours_;  // whose peaks are those of the sums
  Stats theirs_;
};

}  // namespace gpumem::pytorch
