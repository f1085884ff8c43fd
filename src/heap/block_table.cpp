#include "heap/block_table.hpp"

#include <mutex>
#include <new>

#include "base/assert.hpp"
#include "base/vectors.hpp"
#include "os/os.hpp"

namespace gpumem::internal {

void BlockTable::add_section(Address address) {
  if (section_of(address)) return;
  if (address / kSectionBytes >= kSections)
    fail(GPUMEM_ERROR_SYSTEM, "the driver gave an address above 256 TiB: %p", pointer_to(address));
  constexpr size_t kBytes = round_up(sizeof(Section), 64 * KiB);
  const Address pages = reserve_pages(kBytes);
  if (!pages) throw std::bad_alloc();
  Cleanup undo([&] { release_pages(pages, kBytes); });
  if (!open_pages(pages, kBytes)) throw std::bad_alloc();
  Section* absent = nullptr;
  auto* const section = reinterpret_cast<Section*>(pointer_to(pages));
  if (sections_[address / kSectionBytes].compare_exchange_strong(absent, section)) undo.dismiss();
}

void BlockTable::add_range(Span range, Pool& pool) {
  GPUMEM_ASSERT(range.begin % kHugePage == 0 && range.end % kHugePage == 0);
  for (Address at = round_down(range.begin, kSectionBytes); at < range.end; at += kSectionBytes)
    add_section(at);
  for (Address at = range.begin; at < range.end; at += kHugePage) {
    section_of(at)->pools[granule_of(at)].store(&pool, std::memory_order_release);
  }
}

void BlockTable::remove_range(Span range, const Pool& pool) noexcept {
  for (Address at = range.begin; at < range.end; at += kHugePage) {
    // After the loss of a context, the driver may have given the addresses to another pool.
    if (pool_at(at) == &pool)
      section_of(at)->pools[granule_of(at)].store(nullptr, std::memory_order_relaxed);
  }
}

template <class Part>
Part* BlockTable::Store<Part>::take() {
  if (spare.empty()) {
    reserve_one_more(spare, all.size());
    return &all.emplace_back();
  }
  Part* const part = spare.back();
  spare.pop_back();
  return part;
}

BlockTable::Slot& BlockTable::add_slots(Span place) {
  const std::lock_guard lock(lock_);
  std::atomic<Cells*>& cells = section_of(place.begin)->granules[granule_of(place.begin)].cells;
  if (!cells) cells = cells_.take();
  std::atomic<Units*>& units = cells.load()->at(place.begin).units;
  if (!units && level_for(place.bytes()) == 0) units = units_.take();
  return *slot(level_for(place.bytes()), place.begin);
}

void BlockTable::forget_small_blocks(Span page) noexcept {
  const std::lock_guard lock(lock_);
  for (Address at = page.begin; at < page.end; at += kHugePage) {
    Cells* const cells = section_of(at)->granules[granule_of(at)].cells.exchange(nullptr);
    if (!cells) continue;
    for (Cell& cell : cells->cells) {
      if (cell.units.load(std::memory_order_relaxed))
        units_.spare.push_back(cell.units.exchange(nullptr));
    }
    cells_.spare.push_back(cells);
  }
}

// The nearest block in an earlier slot of this level that could reach `address`, or null.
Block* BlockTable::listed_before(size_t level, Address address) const {
  const bool is_top = level + 1 == kLevels;
  const Pool* const pool = pool_at(address);
  for (Address at = address & ~(kSlotBytes[level] - 1); at > 0;) {
    // A block of the top level has no largest size, but it lies within one pool's addresses.
    if (is_top ? pool_at(at - 1) != pool : address - at >= kSlotBytes[level + 1]) return nullptr;
    at -= kSlotBytes[level];
    const Slot* const listed = slot(level, at);
    if (!listed) {
      // Nor were its neighbours within the same slot of the next level.
      if (!is_top) at &= ~(kSlotBytes[level + 1] - 1);
    } else if (Block* const block = listed->load(std::memory_order_acquire)) {
      return block;
    }
  }
  return nullptr;
}

}  // namespace gpumem::internal
