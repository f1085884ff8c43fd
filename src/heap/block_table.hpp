// From an address to its pool and its live block, without a lock, for the whole process.
//
// A block is listed by its first address, in one of four levels of slots. The level is that of the
// longest slots which are no longer than the block, so two blocks never share a slot, and a search
// backwards from a pointer into a block is short. The two lowest levels are made only where needed.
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
  using Slot = std::atomic<Block*>;

  void add_range(Span range, Pool& pool);
  void remove_range(Span range, const Pool& pool) noexcept;
  // Takes back the host memory that small blocks in this page needed. None is left in it.
  void forget_small_blocks(Span page) noexcept;

  Pool* pool_at(Address address) const {
    const Section* const section = section_of(address);
    return section ? section->pools[granule_of(address)].load(std::memory_order_acquire) : nullptr;
  }

  // Secures the slot for a block at `place`, so that listing it cannot fail.
  Slot& prepare(Span place) {
    Slot* const made = slot(level_for(place.bytes()), place.begin);
    return made ? *made : add_slots(place);
  }
  static void insert(Block& block, Slot& slot) noexcept {
    block.listed_in = &slot;
    slot.store(&block, std::memory_order_release);
  }
  static void erase(const Block& block, Slot& slot) noexcept {
    // After the loss of its context, the slot may be another block's.
    if (slot.load(std::memory_order_relaxed) == &block)
      slot.store(nullptr, std::memory_order_relaxed);
  }
  static void erase(const Block& block) noexcept { erase(block, *block.listed_in); }

  // The only block that can start at `address`, or null.
  Block* starting_at(Address address) const {
    const Section* const section = section_of(address);
    if (!section) return nullptr;
    const Granule& granule = section->granules[granule_of(address)];
    if (Cells* const cells = granule.cells.load(std::memory_order_acquire)) {
      Cell& cell = cells->at(address);
      if (Block* const block = listed_in(cell.unit_slot(address))) return block;
      if (Block* const block = listed_in(&cell.slot)) return block;
    }
    Block* const block = listed_in(&granule.slot);
    Block* const longer = listed_in(&section->top_slots[address % kSectionBytes / kSlotBytes[3]]);
    return block ? block : longer;
  }
  // Offers the blocks that may hold `address` until `accept` returns true, and says if it did.
  template <class Accept>
  bool find_around(Address address, Accept accept) const {
    Block* const first = starting_at(address);
    if (first && accept(*first)) return true;
    for (size_t level = 0; level < kLevels; ++level) {
      for (Block* const block : {listed_in(slot(level, address)), listed_before(level, address)}) {
        if (block && accept(*block)) return true;
      }
    }
    return false;
  }

 private:
  static constexpr size_t kLevels = 4;
  static constexpr size_t kSlotBytes[kLevels] = {kUnit, 8 * KiB, kHugePage, 64 * MiB};
  static constexpr size_t kSectionBytes = 8 * GiB;
  // Linux hands out higher addresses only to programs that ask for them.
  static constexpr size_t kSections = (size_t{1} << 48) / kSectionBytes;

  // A slot lies next to the way down to the shorter ones, so a lookup reads one line for both.
  struct Units {
    Slot slots[kSlotBytes[1] / kUnit] = {};
  };
  struct Cell {
    Slot* unit_slot(Address address) {
      Units* const made = units.load(std::memory_order_acquire);
      return made ? &made->slots[address % kSlotBytes[1] / kUnit] : nullptr;
    }

    Slot slot{nullptr};
    std::atomic<Units*> units{nullptr};
  };
  struct Cells {
    Cell& at(Address address) { return cells[address % kHugePage / kSlotBytes[1]]; }

    Cell cells[kHugePage / kSlotBytes[1]];
  };
  struct Granule {
    Slot slot;
    std::atomic<Cells*> cells;
  };
  // It lies in fresh pages of the system's, so it takes memory only where it is written.
  struct Section {
    Slot top_slots[kSectionBytes / kSlotBytes[3]];
    Granule granules[kSectionBytes / kHugePage];
    std::atomic<Pool*> pools[kSectionBytes / kHugePage];
  };

  // Parts that a stale reader may still look at, and that are therefore reused but never freed.
  template <class Part>
  struct Store {
    Part* take();

    std::deque<Part> all;
    std::vector<Part*> spare;  // has room for all of them
  };

  static size_t level_for(size_t size) {
    return size_t{size >= kSlotBytes[1]} + (size >= kSlotBytes[2]) + (size >= kSlotBytes[3]);
  }
  static size_t granule_of(Address address) { return address % kSectionBytes / kHugePage; }
  static Block* listed_in(const Slot* slot) {
    return slot ? slot->load(std::memory_order_acquire) : nullptr;
  }

  Section* section_of(Address address) const {
    const size_t index = address / kSectionBytes;
    return index < kSections ? sections_[index].load(std::memory_order_acquire) : nullptr;
  }
  // Null if the slot has not been made.
  Slot* slot(size_t level, Address address) const {
    Section* const section = section_of(address);
    if (!section) return nullptr;
    Granule& granule = section->granules[granule_of(address)];
    if (level >= 2)
      return level == 2 ? &granule.slot
                        : &section->top_slots[address % kSectionBytes / kSlotBytes[3]];
    Cells* const cells = granule.cells.load(std::memory_order_acquire);
    if (!cells) return nullptr;
    return level == 1 ? &cells->at(address).slot : cells->at(address).unit_slot(address);
  }
  Block* listed_before(size_t level, Address address) const;
  void add_section(Address address);
  Slot& add_slots(Span place);

  std::atomic<Section*> sections_[kSections] = {};

  // Taken last, and only to add or take back the lowest levels.
  SpinLock lock_;
  Store<Cells> cells_;
  Store<Units> units_;
};

}  // namespace gpumem::internal
