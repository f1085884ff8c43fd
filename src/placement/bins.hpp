// Free blocks by size, as in two-level segregated fit: each power of two is cut into equal steps,
// each step has a list, and a bitmap says which lists have blocks.
#pragma once

#include "base/atomics.hpp"
#include "placement/block.hpp"

namespace gpumem::internal {

class Bins {
 public:
  void insert(Block& block) {
    const unsigned bin = bin_of(block.size);
    block.previous = nullptr;
    block.next = heads_[bin];
    previous_of(block.next) = &block;
    heads_[bin] = &block;
    occupied_[bin / 64].set(occupied_[bin / 64] | uint64_t{1} << bin % 64);
  }

  void remove(Block& block) {
    previous_of(block.next) = block.previous;
    if (block.previous) {
      block.previous->next = block.next;
      return;
    }
    const unsigned bin = bin_of(block.size);
    heads_[bin] = block.next;
    occupied_[bin / 64].set(occupied_[bin / 64] & ~(uint64_t{!block.next} << bin % 64));
  }

  // Nearly the smallest block of at least `size`, in constant time. Null if none is found.
  Block* good_fit(size_t size) const {
    // Only some blocks of the request's own bin are large enough, and its list may be long.
    constexpr unsigned kMostTries = 4;
    unsigned bin = bin_of(size);
    Block* block = heads_[bin];
    for (unsigned tries = 0; block && tries < kMostTries; ++tries, block = block->next) {
      if (block->size >= size) return block;
    }
    bin = first_occupied(bin + 1, kBins);
    return bin < kBins ? heads_[bin] : nullptr;
  }

  // Whether a block that is sure to hold `size` is in a lower bin than one of `other_size` would
  // be. It alone may be called without the owner's lock, as a hint.
  bool has_better_fit(size_t size, size_t other_size) const {
    const unsigned other = bin_of(other_size);
    return first_occupied(bin_of(size - kUnit) + 1, other) < other;
  }

  // Visits blocks from about the largest down, for as long as `visit` returns true.
  template <class Visit>
  void largest_first(Visit visit) const {
    for (unsigned word = kBins / 64; word-- > 0;) {
      for (uint64_t left = occupied_[word]; left;) {
        const unsigned bit = top_bit(left);
        left ^= uint64_t{1} << bit;
        for (Block* block = heads_[word * 64 + bit]; block; block = block->next) {
          if (!visit(*block)) return;
        }
      }
    }
  }

 private:
  // Sixteen steps miss the best fit by 6% at most. With them, 512 bins reach 8 TiB.
  static constexpr unsigned kStepsLog2 = 4;
  static constexpr unsigned kBins = 512;

  static unsigned top_bit(uint64_t word) {
    return 63 - static_cast<unsigned>(__builtin_clzll(word));
  }

  static unsigned bin_of(size_t size) {
    const size_t units = size / kUnit;
    const unsigned shift = top_bit(units | 1U << kStepsLog2) - kStepsLog2;
    return std::min((shift << kStepsLog2) + static_cast<unsigned>(units >> shift), kBins - 1);
  }

  // Whether a list goes on cannot be predicted, so a write past its end goes to a spare field.
  Block*& previous_of(Block* block) { return *(block ? &block->previous : &past_the_end_); }

  // At least `end` if there is none before that.
  unsigned first_occupied(unsigned bin, unsigned end) const {
    for (; bin < end; bin = (bin | 63) + 1) {
      const uint64_t above = occupied_[bin / 64] >> bin % 64;
      if (above) return bin + static_cast<unsigned>(__builtin_ctzll(above));
    }
    return end;
  }

  Published<uint64_t> occupied_[kBins / 64];
  Block* past_the_end_ = nullptr;
  Block* heads_[kBins] = {};
};

}  // namespace gpumem::internal
