// From an address to its pool and its block, without a lock, for the whole process.
//
// A block is listed by its first address, in one of four levels of slots. The level is that of the
// longest slots which are no longer than the block, so two blocks never share a slot, and a search
// backwards from a pointer into a block is short.
//
// An answer is only a candidate, because the block may be freed at any time. The caller takes the
// lock of the block's heap and checks it. Neither the table nor a descriptor is ever freed.
#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "base/spin_lock.hpp"
#include "placement/block.hpp"

namespace gpumem::internal {

class Pool;

class BlockTable {
 public:
  // Kernels reach the range at `device_begin`.
  void add_range(Span range, Pool& pool, Address device_begin);
  void remove_range(Span range, const Pool& pool) noexcept;
  // Takes back the host memory that small blocks in this page needed. None is left in it.
  void forget_small_blocks(Span page) noexcept;

  Pool* pool_at(Address address) const {
    const Section* const section = section_of(address);
    return section ? section->pools[granule_of(address)].load(std::memory_order_acquire) : nullptr;
  }
  // For an address in a live block.
  Address device_address_of(Address address) const {
    return address + section_of(address)->device_offsets[granule_of(address)];
  }

  // Secures the slot for a block at `place`, so that insert() cannot fail.
  void prepare(Span place) {
    const size_t level = level_for(place.bytes());
    if (!slot(level, place.begin)) add_leaf(place.begin);
  }
  void insert(Block& block) noexcept {
    slot(level_for(block.size), block.address)->store(&block, std::memory_order_release);
  }
  // `size` is what the block had when it was inserted.
  void erase(const Block& block, size_t size) noexcept {
    // After the loss of a context, the driver may have given the address to another block.
    Slot* const listed = slot(level_for(size), block.address);
    if (listed && listed->load(std::memory_order_relaxed) == &block)
      listed->store(nullptr, std::memory_order_relaxed);
  }

  // The only block that can start at `address`, or null.
  Block* starting_at(Address address) const {
    for (size_t level = 0; level < kLevels; ++level) {
      if (Block* const block = listed_at(level, address)) return block;
    }
    return nullptr;
  }
  // Offers the blocks that may hold `address` until `accept` returns true, and says if it did.
  template <class Accept>
  bool find_around(Address address, Accept accept) const {
    Block* const first = starting_at(address);
    if (first && accept(*first)) return true;
    for (size_t level = 0; level < kLevels; ++level) {
      for (Block* const block : {listed_at(level, address), listed_before(level, address)}) {
        if (block && accept(*block)) return true;
      }
    }
    return false;
  }

 private:
  using Slot = std::atomic<Block*>;

  static constexpr size_t kLevels = 4;
  static constexpr size_t kSlotBytes[kLevels] = {kUnit, 64 * KiB, 2 * MiB, 64 * MiB};
  static constexpr size_t kSectionBytes = 8 * GiB;
  // Linux hands out higher addresses only to programs that ask for them.
  static constexpr size_t kSections = (size_t{1} << 48) / kSectionBytes;

  // The shortest slots, for one slot of the next level. They are made when first needed.
  struct Leaf {
    Slot slots[kSlotBytes[1] / kUnit] = {};
  };
  // It lies in fresh pages of the system's, so it takes memory only where it is written.
  struct Section {
    std::atomic<Leaf*> leaves[kSectionBytes / kSlotBytes[1]];
    Slot level_1[kSectionBytes / kSlotBytes[1]];
    Slot level_2[kSectionBytes / kSlotBytes[2]];
    Slot level_3[kSectionBytes / kSlotBytes[3]];
    std::atomic<Pool*> pools[kSectionBytes / kHugePage];
    std::atomic<Address> device_offsets[kSectionBytes / kHugePage];
  };

  static size_t level_for(size_t size) {
    return size_t{size >= kSlotBytes[1]} + (size >= kSlotBytes[2]) + (size >= kSlotBytes[3]);
  }
  static size_t granule_of(Address address) { return address % kSectionBytes / kHugePage; }
  static std::atomic<Leaf*>& leaf_of(Section& section, Address address) {
    return section.leaves[address % kSectionBytes / kSlotBytes[1]];
  }

  Section* section_of(Address address) const {
    const size_t index = address / kSectionBytes;
    return index < kSections ? sections_[index].load(std::memory_order_acquire) : nullptr;
  }
  // Null if the slot has not been made.
  Slot* slot(size_t level, Address address) const {
    Section* const section = section_of(address);
    if (!section) return nullptr;
    const size_t offset = address % kSectionBytes;
    if (level == 1) return &section->level_1[offset / kSlotBytes[1]];
    if (level == 2) return &section->level_2[offset / kSlotBytes[2]];
    if (level == 3) return &section->level_3[offset / kSlotBytes[3]];
    Leaf* const leaf = leaf_of(*section, address).load(std::memory_order_acquire);
    return leaf ? &leaf->slots[address % kSlotBytes[1] / kUnit] : nullptr;
  }
  Block* listed_at(size_t level, Address address) const {
    const Slot* const listed = slot(level, address);
    return listed ? listed->load(std::memory_order_acquire) : nullptr;
  }
  Block* listed_before(size_t level, Address address) const;
  void add_section(Address address);
  void add_leaf(Address address);

  std::atomic<Section*> sections_[kSections] = {};

  // Taken last, and only to add or take back a leaf.
  SpinLock lock_;
  std::deque<Leaf> leaves_;
  std::vector<Leaf*> spare_leaves_;  // has room for every leaf
};

}  // namespace gpumem::internal
