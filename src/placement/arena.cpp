#include "placement/arena.hpp"

namespace gpumem::internal {
namespace {

// What one take(), add() and remove() need together: two for the cuts, one for the added block,
// and two edges for each of the last two calls.
constexpr size_t kEdgesPerChange = 4;
constexpr size_t kDescriptorsPerChange = 3 + kEdgesPerChange;

}  // namespace

// Slabs start small for the many streams that hold one block, and stop growing before the time to
// prepare one becomes a pause.
void Arena::add_descriptors() {
  constexpr size_t kMostDoublings = 8;
  const size_t count = size_t{8} << std::min(slabs_.size(), kMostDoublings);
  Block* const slab = slabs_.emplace_back(std::make_unique<Block[]>(count)).get();
  for (size_t i = count; i-- > 0;) {
    slab[i].owner = owner_;
    recycle(slab[i]);
  }
}

void Arena::prepare(Zone zone) {
  std::unique_ptr<Bins>& bins = bins_[static_cast<size_t>(zone)];
  if (!bins) bins = std::make_unique<Bins>();
  if (spare_count_ < kDescriptorsPerChange) add_descriptors();
  spare_edges_.reserve(kEdgesPerChange);
  while (spare_edges_.size() < kEdgesPerChange)
    spare_edges_.push_back(Edges{{0, nullptr}}.extract(0));
}

Block& Arena::new_edge(Address key) noexcept {
  Block& edge = new_descriptor();
  edge.left = edge.right = nullptr;
  Edges::node_type node = std::move(spare_edges_.back());
  spare_edges_.pop_back();
  node.key() = key;
  node.mapped() = &edge;
  GPUMEM_ASSERT(edges_.count(key) == 0);
  edges_.insert(std::move(node));
  return edge;
}

void Arena::drop_edge(Address key) noexcept {
  Edges::node_type node = edges_.extract(key);
  recycle(*node.mapped());
  if (spare_edges_.size() < spare_edges_.capacity()) spare_edges_.push_back(std::move(node));
}

Block* Arena::last_before(Address address) const {
  const auto edge = edges_.find(address);
  return edge == edges_.end() ? nullptr : edge->second->left;
}

Block* Arena::first_from(Address address) const {
  const auto edge = edges_.find(start_key(address));
  return edge == edges_.end() ? nullptr : edge->second->right;
}

Block& Arena::add(Span span, Zone zone, bool starts_range) noexcept {
  GPUMEM_ASSERT(!span.is_empty() && span.begin % kUnit == 0 && span.end % kUnit == 0);
  Block& block = new_descriptor();
  block.address = span.begin;
  block.size = span.bytes();
  block.state = Block::State::claimed;
  block.zone = zone;
  block.starts_range = starts_range;
  block.taken = {block.size, nullptr, 0};
  bytes_ += block.size;

  Block* const left = starts_range ? nullptr : last_before(span.begin);
  if (left) drop_edge(span.begin);
  link(left ? *left : new_edge(start_key(span.begin)), block);

  Block* right = first_from(span.end);
  if (right && right->starts_range) right = nullptr;
  if (right) drop_edge(start_key(span.end));
  link(block, right ? *right : new_edge(span.end));
  return block;
}

void Arena::remove(Block& block) noexcept {
  GPUMEM_ASSERT(block.state > Block::State::free);
  if (block.left->state == Block::State::edge) {
    drop_edge(start_key(block.address));
  } else {
    link(*block.left, new_edge(block.address));
  }
  if (block.right->state == Block::State::edge) {
    drop_edge(block.end());
  } else {
    link(new_edge(start_key(block.end())), *block.right);
  }
  bytes_ -= block.size;
  recycle(block);
}

void Arena::validate() const {
  size_t bytes = 0;
  size_t free_blocks = 0;
  size_t free_bytes = 0;
  size_t edges = 0;
  Address reached = 0;
  for_each([&](const Block& block) {
    const Block& left = *block.left;
    GPUMEM_VERIFY(block.state != Block::State::edge && block.owner == owner_);
    GPUMEM_VERIFY(block.size > 0 && block.size % kUnit == 0 && block.address >= reached);
    GPUMEM_VERIFY(left.right == &block && block.right->left == &block);
    if (left.state == Block::State::edge) {
      GPUMEM_VERIFY(first_from(block.address) == &block);
      GPUMEM_VERIFY(block.address > reached || block.starts_range);
      edges += 2;
    } else {
      GPUMEM_VERIFY(block.address == reached && !block.starts_range && block.zone == left.zone);
    }
    if (block.right->state == Block::State::edge) GPUMEM_VERIFY(last_before(block.end()) == &block);
    if (block.state == Block::State::free) {
      GPUMEM_VERIFY(left.state != Block::State::free && block.free.earlier <= block.free.latest);
      ++free_blocks;
      free_bytes += block.size;
    }
    bytes += block.size;
    reached = block.end();
  });
  for (size_t zone = 0; zone < kZones; ++zone) {
    free_blocks_largest_first(static_cast<Zone>(zone), [&](const Block& block) {
      GPUMEM_VERIFY(block.state == Block::State::free && block.zone == static_cast<Zone>(zone));
      --free_blocks;
      return true;
    });
  }
  GPUMEM_VERIFY(free_blocks == 0 && edges == edges_.size());
  GPUMEM_VERIFY(bytes == bytes_ && free_bytes == free_bytes_);
}

}  // namespace gpumem::internal
