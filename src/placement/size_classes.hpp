// Small freed blocks, kept whole by their exact size. Programs ask for the same small sizes again
// and again, and each hit here spares a split, a merge and their cache misses.
#pragma once

#include "placement/block.hpp"

namespace gpumem::internal {

class SizeClasses {
 public:
  // Larger sizes seldom repeat exactly, and would keep too much memory from merging.
  static constexpr size_t kLargest = 64 * KiB;

  size_t bytes() const { return bytes_; }

  // False if there is no room for it.
  bool put(Block& block) {
    if (block.size > kLargest) return false;
    const size_t index = block.size / kUnit;
    if (depths_[index] == kDepth) return false;
    block.next = tops_[index];
    tops_[index] = &block;
    ++depths_[index];
    bytes_ += block.size;
    return true;
  }

  // The block of that size that was freed last, if it is aligned. Otherwise null.
  Block* take(size_t size, size_t alignment = kUnit) {
    if (size > kLargest) return nullptr;
    const size_t index = size / kUnit;
    Block* const block = tops_[index];
    if (!block || block->address & (alignment - 1)) return nullptr;
    tops_[index] = block->next;
    --depths_[index];
    bytes_ -= size;
    return block;
  }

  // Visits blocks for as long as `visit` returns true.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Block* block : tops_) {
      for (; block; block = block->next) {
        if (!visit(*block)) return;
      }
    }
  }

  template <class Release>
  void flush(Release release) {
    for (const uint8_t* depth = depths_; bytes_ > 0;) {
      depth = std::find_if(depth, std::cend(depths_), [](uint8_t each) { return each > 0; });
      release(*take(static_cast<size_t>(depth - depths_) * kUnit));
    }
  }

 private:
  static constexpr size_t kClasses = kLargest / kUnit + 1;
  // It bounds the work of a flush, as well as the memory that is kept from merging.
  static constexpr uint8_t kDepth = 16;

  size_t bytes_ = 0;
  uint8_t depths_[kClasses] = {};
  Block* tops_[kClasses] = {};
};

}  // namespace gpumem::internal
