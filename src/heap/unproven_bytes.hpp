// Decides when a free is worth an event.
//
// A program that waits only through CUDA gives gpumem no proof, and without proof a stream's freed
// memory serves no other. An event gives proof but costs several warm calls. So a heap counts what
// it has freed since the last one, less what it has used again, and asks when that has grown large.
#pragma once

#include "pages/ledger.hpp"
#include "sync/context_clock.hpp"

namespace gpumem::internal {

// Where a pool stood at its last growth.
enum class Leeway : uint8_t {
  usual,
  tight,   // it had to grow past its bound
  relaxed  // its few huge blocks have earned it the wider bound
};

// What all of a pool's heaps may keep unproven beyond the usual amount. Lock-free.
class Allowances {
 public:
  explicit Allowances(const Ledger& ledger) : ledger_(ledger) {}

  bool grant(size_t bytes) {
    // A small part of what the bound leaves for waste.
    const size_t budget = 24 * MiB + ledger_.demand() / 64;
    if ((granted_ += bytes) <= budget) return true;
    revoke(bytes);
    return false;
  }
  void revoke(size_t bytes) { granted_ -= bytes; }

 private:
  const Ledger& ledger_;
  std::atomic<size_t> granted_{0};
};

// Under its heap's lock.
class UnprovenBytes {
 public:
  void on_free(size_t bytes) { bytes_ += bytes; }
  void on_reuse(size_t bytes, Epoch freed_at) {
    // Multiplying spares the warm path a branch that cannot be predicted.
    bytes_ = excess(bytes_, bytes * (freed_at > sought_at_));
  }

  bool is_worth_proof(size_t live_bytes, Leeway leeway) const {
    // A young stream that has freed all it had may be about to go without a word.
    if (cycles_ < kCyclesOfALoop && live_bytes == 0) return bytes_ > 0;
    // The usual eighth is half of what the bound leaves for waste.
    const unsigned share_bits = leeway == Leeway::tight ? 5 : leeway == Leeway::relaxed ? 1 : 3;
    return bytes_ > kUsual && bytes_ > kUsual + allowance_ + (live_bytes >> share_bits);
  }

  // `epoch` is about to get its proof. A stream that keeps freeing and taking the same memory gains
  // nothing from proof, so it is allowed to keep that much.
  void on_proof_sought(Epoch epoch, uint64_t allocations, Allowances& allowances) {
    if (allocations != allocations_ && cycles_ < kCyclesOfALoop) ++cycles_;
    if (cycles_ == kCyclesOfALoop && bytes_ > std::max(allowance_, kUsual) &&
        bytes_ <= kLargestAllowance && allowances.grant(bytes_ - allowance_)) {
      allowance_ = bytes_;
    }
    allocations_ = allocations;
    sought_at_ = epoch;
    bytes_ = 0;
  }

  // The heap has no freed memory left.
  void on_emptied(Allowances& allowances) {
    allowances.revoke(allowance_);
    allowance_ = bytes_ = 0;
  }
  void on_new_owner() { cycles_ = 0; }

 private:
  // Half of what the bound on reserved memory gives each stream.
  static constexpr size_t kUsual = 128 * KiB;
  // Work on a larger block takes far longer than an event does.
  static constexpr size_t kLargestAllowance = 16 * MiB;
  static constexpr unsigned kCyclesOfALoop = 4;

  size_t bytes_ = 0;
  size_t allowance_ = 0;
  Epoch sought_at_ = 0;
  unsigned cycles_ = 0;       // proofs with an allocation between them
  uint64_t allocations_ = 0;  // the heap's count at the last proof
};

}  // namespace gpumem::internal
