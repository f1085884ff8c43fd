#include "heap/bound.hpp"

namespace gpumem::internal {

size_t Bound::demand_with(size_t size) const {
  const Ledger& ledger = source_.ledger();
  return std::max(ledger.demand(), ledger.live() + size);
}

// It stops a little short of the bound, which leaves room for growth that finds no page to move.
// Small blocks need more of that room, because their holes seldom hold a whole page.
size_t Bound::room_to_grow(size_t size) {
  const std::lock_guard lock(lock_);
  const size_t demand = demand_with(size);
  const size_t thousandths = is_relaxed_ ? 480 : size >= 32 * MiB ? 245 : 230;
  return excess(demand + demand / 1000 * thousandths + 32 * MiB, source_.ledger().reserved());
}

// Few and huge blocks of random size leave holes that no placement avoids. Moving pages for them
// would never end, so such a program may have up to 1.5 times its live bytes instead. It shows
// itself by a streak of moves that adds up to all of its memory; those of other programs fade
// first.
void Bound::on_move(size_t size, size_t bytes, uint64_t allocations) {
  // A move takes about as long as this many warm allocations.
  constexpr uint64_t kTolerableInterval = 2048;
  constexpr size_t kFewBlocks = 128;
  const size_t demand = demand_with(0);
  if (size < demand / kFewBlocks) return;
  const std::lock_guard lock(lock_);
  streak_haste_ = excess(streak_haste_ + kTolerableInterval, allocations);
  streak_bytes_ = streak_haste_ ? streak_bytes_ + bytes : 0;
  if (streak_bytes_ >= demand) is_relaxed_ = true;
}

void Bound::on_trim() {
  const std::lock_guard lock(lock_);
  streak_bytes_ = streak_haste_ = 0;
  slow_waits_ = 0;
  is_relaxed_ = false;
  source_.ledger().reset_demand();
}

bool Bound::calls_for_wait(const Backlog& backlog, size_t size) {
  // Each waiting block costs host memory, so a limit on pending bytes also bounds their number.
  constexpr size_t kLeastWeight = 256 * KiB;
  const std::lock_guard lock(lock_);
  stuck_ = {std::min(stuck_.bytes, backlog.bytes),
            std::min(stuck_.unprovable_bytes, backlog.unprovable_bytes),
            std::min(stuck_.blocks, backlog.blocks)};
  Backlog fresh = backlog;
  fresh -= stuck_;
  const size_t weight = fresh.blocks * kLeastWeight;

  if (source_.kind() == GPUMEM_KIND_PINNED) return std::max(fresh.bytes, weight) > cache_limit();
  const auto limit = settings_.get<Amount>(Setting::pending_limit);
  if (!limit.is_automatic()) return std::max(fresh.bytes, weight) > limit.of(source_.whole_bytes());
  if (weight > source_.whole_bytes() / 8) return true;

  // Memory behind an event will come by itself, and until then its work needs it.
  const size_t demand = demand_with(size);
  const bool breaks_bound =
      source_.ledger().reserved() + round_up(size, kHugePage) > demand + demand / 4 + 64 * MiB;
  return breaks_bound && fresh.unprovable_bytes > 32 * MiB + demand / 16;
}

// Waits that keep finding the device busy show that the streams need that memory at the same time.
// It then counts as demand, or every round of their work would be serialised by a wait.
void Bound::on_wait(std::chrono::nanoseconds duration, size_t freed, const Backlog& left,
                    size_t size) {
  // An idle device answers in a tenth of this.
  constexpr std::chrono::microseconds kSlow{200};
  constexpr unsigned kSlowWaitsInARow = 3;
  const std::lock_guard lock(lock_);
  stuck_ = left;
  slow_waits_ = freed > 0 && duration > kSlow ? slow_waits_ + 1 : 0;
  if (slow_waits_ < kSlowWaitsInARow) return;
  slow_waits_ = 0;
  source_.ledger().raise_demand(source_.ledger().live() + freed + size);
}

}  // namespace gpumem::internal
