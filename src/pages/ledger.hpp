// The totals for one kind of memory on one device, across its streams and contexts. Lock-free.
#pragma once

#include "base/atomics.hpp"
#include "base/bytes.hpp"

namespace gpumem::internal {

class Ledger {
 public:
  // Room is claimed before the driver is asked, so that threads cannot pass a limit together.
  bool claim(size_t bytes, size_t limit) {
    size_t seen = claimed_.load();
    do {
      if (bytes > excess(limit, seen)) return false;
    } while (!claimed_.compare_exchange_weak(seen, seen + bytes));
    return true;
  }
  void unclaim(size_t bytes) { claimed_ -= bytes; }
  // Negative if a limit was set below what is reserved already.
  ptrdiff_t room_under(size_t limit) const {
    return static_cast<ptrdiff_t>(std::min(limit, kAbsurdBytes) - claimed_);
  }

  void add_reserved(size_t bytes) { raise_to(peak_reserved_, reserved_ += bytes); }
  void remove_reserved(size_t bytes) {
    reserved_ -= bytes;
    unclaim(bytes);
  }

  void add_live(size_t bytes) {
    const size_t now = live_ += bytes;
    raise_to(peak_live_, now);
    raise_demand(now);
  }
  void remove_live(size_t bytes) { live_ -= bytes; }

  size_t reserved() const { return reserved_; }
  // A little high: see LiveAccount.
  size_t live() const { return live_; }

  // For the statistics.
  size_t peak_reserved() const { return peak_reserved_; }
  size_t peak_live() const { return peak_live_; }
  void reset_peaks() {
    peak_reserved_ = reserved();
    peak_live_ = live();
  }

  // The most that the program has needed at once since the last trim, which is what the bound on
  // reserved memory goes by. It is apart from peak_live() so that watching changes nothing.
  size_t demand() const { return demand_; }
  void raise_demand(size_t bytes) { raise_to(demand_, bytes); }
  void reset_demand() { demand_ = live(); }

  // From gpumem_set_limit; zero leaves it to the setting.
  std::atomic<size_t> own_limit{0};

 private:
  std::atomic<size_t> claimed_{0};
  std::atomic<size_t> reserved_{0};
  std::atomic<size_t> peak_reserved_{0};
  alignas(kCacheLine) std::atomic<size_t> live_{0};
  std::atomic<size_t> peak_live_{0};
  std::atomic<size_t> demand_{0};
};

// One heap's part in a ledger's live bytes, under that heap's lock. It reports a fall only once
// that is large, which keeps the calls for small blocks off a cache line that all threads share.
class LiveAccount {
 public:
  // With a null `ledger` it only counts.
  explicit LiveAccount(Ledger* ledger) : ledger_(ledger) {}

  size_t bytes() const { return bytes_; }

  void add(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ <= reported_) return;
    if (ledger_) ledger_->add_live(bytes_ - reported_);
    reported_ = bytes_;
  }
  void remove(size_t bytes) {
    bytes_ -= bytes;
    if (reported_ > bytes_ + kMostUnreported) report();
  }
  void report() {
    if (ledger_) ledger_->remove_live(reported_ - bytes_);
    reported_ = bytes_;
  }
  // The context is lost, so its blocks count no more.
  void close() {
    if (ledger_) ledger_->remove_live(reported_);
    ledger_ = nullptr;
  }

 private:
  // gpumem_stats_t promises the peak of live bytes to within this for each stream.
  static constexpr size_t kMostUnreported = 256 * KiB;

  size_t bytes_ = 0;
  size_t reported_ = 0;
  Ledger* ledger_;
};

}  // namespace gpumem::internal
