// Keeps reserved memory near live memory: how far a pool may grow before it moves free pages
// instead, and when pending memory is worth a wait for the device.
//
// The bound is 1.25 times the peak of live bytes, plus 64 MiB, plus 256 KiB for each stream.
#pragma once

#include <chrono>
#include <mutex>

#include "heap/heap_list.hpp"
#include "pages/page_source.hpp"

namespace gpumem::internal {

// Thread-safe. No other lock is taken under its own.
class Bound {
 public:
  Bound(const PageSource& source, const Settings& settings)
      : source_(source), settings_(settings) {}

  // By how much reserved memory may grow for a request of `size`, before pages move.
  size_t room_to_grow(size_t size);
  // A heap has moved `bytes` to stay within that room, that many allocations after it last did.
  void on_move(size_t size, size_t bytes, uint64_t allocations);
  bool is_relaxed() const { return is_relaxed_; }
  void on_trim();

  bool calls_for_wait(const Backlog& backlog, size_t size);
  // `freed` is how much of other streams' memory the wait was for, and `left` what it did not free.
  void on_wait(std::chrono::nanoseconds duration, size_t freed, const Backlog& left, size_t size);

  // Idle pages above it go back to the driver.
  size_t cache_limit() const {
    const bool is_pinned = source_.kind() == GPUMEM_KIND_PINNED;
    const Setting setting = is_pinned ? Setting::pinned_cache_limit : Setting::cache_limit;
    const size_t bytes = settings_.get<Amount>(setting).of(source_.whole_bytes());
    // There the caches of all three kinds come out of the memory that the whole system lives in.
    const bool is_tight =
        source_.context().has(GPUMEM_FEATURE_INTEGRATED) && !settings_.is_chosen(setting);
    return is_tight ? bytes / 8 : bytes;
  }

 private:
  size_t demand_with(size_t size) const;

  const PageSource& source_;
  const Settings& settings_;

  SpinLock lock_;
  // The present streak of moves: their bytes, and by how many allocations they came too soon.
  size_t streak_bytes_ = 0;
  uint64_t streak_haste_ = 0;
  std::atomic<bool> is_relaxed_{false};
  Backlog stuck_;  // what the last wait did not free, so that another would not either
  unsigned slow_waits_ = 0;
};

}  // namespace gpumem::internal
