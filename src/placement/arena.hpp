// Placement: cuts the addresses that it was given into blocks, and merges them again. It knows no
// device, stream or lock.
//
// Addresses come and go in spans of any size. Those that touch form a run, which is a chain of
// blocks between two edge markers.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "base/assert.hpp"
#include "placement/bins.hpp"

namespace gpumem::internal {

// Only prepare() and prepare_to_cut() can fail. A change that follows them cannot, so that a block
// is never lost between two arenas.
class Arena {
 public:
  // `owner` goes into every descriptor, for those who find a block by its address.
  explicit Arena(void* owner) : owner_(owner) {}

  // Secures the host memory for one take() or split().
  void prepare_to_cut() {
    if (spare_count_ < 2) add_descriptors();
  }
  // Secures it for one each of take(), add() and remove().
  void prepare(Zone zone);

  // A free block that holds `size` bytes at `alignment`, or null.
  Block* find(Zone zone, size_t size, size_t alignment = kUnit) const {
    const Bins* const bins = bins_[static_cast<size_t>(zone)].get();
    Block* const block = bins ? bins->good_fit(size) : nullptr;
    if (!block || align_up(block->address, alignment) + size <= block->end()) return block;
    return bins->good_fit(size + alignment - kUnit);
  }

  // A hint that needs no lock, for a zone that has been prepared. See Bins.
  bool has_better_fit(Zone zone, size_t size, size_t other_size) const {
    return bins_[static_cast<size_t>(zone)]->has_better_fit(size, other_size);
  }

  // Cuts `part` out of a free block. What lies before the part keeps the descriptor.
  Block& take(Block& hole, Span part) noexcept {
    GPUMEM_ASSERT(hole.state == Block::State::free && hole.span().contains(part));
    Bins& bins = bins_of(hole);
    bins.remove(hole);
    Block* block = &hole;
    if (part.begin > hole.address) {
      block = &split(hole, part.begin);
      bins.insert(hole);
    }
    if (part.end < block->end()) bins.insert(split(*block, part.end));
    free_bytes_ -= part.bytes();
    block->state = Block::State::claimed;
    block->taken = {part.bytes(), nullptr, block->free.within(part).latest};
    return *block;
  }

  struct Released {
    Block& hole;
    size_t made_younger;  // bytes of the neighbours that now count as freed with it; see FreedAt
  };
  // Frees a taken block, and merges it with its free neighbours.
  Released release(Block& block, Epoch freed_at) noexcept {
    GPUMEM_ASSERT(block.state > Block::State::free);
    for (const Block* neighbour : {block.left, block.right}) {
      __builtin_prefetch(neighbour);
      __builtin_prefetch(&neighbour->previous);
    }
    Bins& bins = bins_of(block);
    free_bytes_ += block.size;
    block.state = Block::State::free;
    block.free = FreedAt::all(block.span(), freed_at);
    size_t made_younger = 0;
    Block* merged = &block;
    if (Block& right = *block.right; right.state == Block::State::free) {
      bins.remove(right);
      made_younger += merge(block.free, block.span(), right.free, right.span());
      join_right(block);
    }
    if (Block& left = *block.left; left.state == Block::State::free) {
      bins.remove(left);
      made_younger += merge(left.free, left.span(), block.free, block.span());
      join_right(*(merged = &left));
    }
    bins.insert(*merged);
    return {*merged, made_younger};
  }

  // For blocks that are in no bin. The part from `address` on becomes a copy of the descriptor.
  Block& split(Block& block, Address address) noexcept {
    GPUMEM_ASSERT(block.address < address && address < block.end() && address % kUnit == 0);
    Block& rest = new_descriptor();
    rest.address = address;
    rest.size = block.end() - address;
    rest.state = block.state;
    rest.zone = block.zone;
    rest.starts_range = false;
    rest.free = block.free;
    block.size -= rest.size;
    link(rest, *block.right);
    link(block, rest);
    return rest;
  }
  void join_right(Block& block) noexcept {
    Block& right = *block.right;
    GPUMEM_ASSERT(right.state != Block::State::edge && !right.starts_range);
    block.size += right.size;
    link(block, *right.right);
    recycle(right);
  }

  // Gives the arena more addresses, as a claimed block.
  Block& add(Span span, Zone zone, bool starts_range) noexcept;
  // Takes the addresses of a taken block away from it.
  void remove(Block& block) noexcept;

  // The last block of a run that ends at `address`, or the first of one that starts there.
  Block* last_before(Address address) const;
  Block* first_from(Address address) const;

  template <class Visit>
  void free_blocks_largest_first(Zone zone, Visit visit) const {
    if (const auto& bins = bins_[static_cast<size_t>(zone)]) bins->largest_first(visit);
  }
  // Every block, in the order of addresses.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [key, edge] : edges_) {
      for (Block* block = edge->right; block && block->right; block = block->right) visit(*block);
    }
  }

  // All the addresses that it has.
  size_t bytes() const { return bytes_; }
  size_t free_bytes() const { return free_bytes_; }
  void validate() const;

 private:
  using Edges = std::map<Address, Block*>;

  // One run may end where another starts, so the start's key is odd.
  static Address start_key(Address address) { return address + 1; }
  static void link(Block& left, Block& right) {
    left.right = &right;
    right.left = &left;
  }

  Bins& bins_of(const Block& block) { return *bins_[static_cast<size_t>(block.zone)]; }
  Block& new_descriptor() noexcept {
    GPUMEM_ASSERT(spare_count_ > 0);
    Block& descriptor = *spare_;
    spare_ = descriptor.next;
    --spare_count_;
    return descriptor;
  }
  void recycle(Block& descriptor) noexcept {
    descriptor.state = Block::State::edge;
    descriptor.next = spare_;
    spare_ = &descriptor;
    ++spare_count_;
  }
  void add_descriptors();
  Block& new_edge(Address key) noexcept;
  void drop_edge(Address key) noexcept;

  std::array<std::unique_ptr<Bins>, kZones> bins_;  // each made when its zone is first used
  Block* spare_ = nullptr;
  size_t spare_count_ = 0;
  size_t bytes_ = 0;
  size_t free_bytes_ = 0;
  void* const owner_;
  Edges edges_;
  std::vector<Edges::node_type> spare_edges_;
  std::vector<std::unique_ptr<Block[]>> slabs_;
};

}  // namespace gpumem::internal
