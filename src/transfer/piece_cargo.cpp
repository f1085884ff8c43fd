#include "transfer/piece_cargo.hpp"

namespace gpumem::internal {
namespace {

// The kernel copies in words of this size where both sides are equally misaligned.
constexpr size_t kWord = 16;

size_t staged_bytes(const Pieces& pieces, Direction direction) {
  return pieces.list().size() * sizeof(Piece) + (direction == GPUMEM_D2D ? 0 : pieces.bytes());
}

}  // namespace

PieceCargo::PieceCargo(const Pieces& pieces, Direction direction)
    : Cargo(direction != GPUMEM_D2H, staged_bytes(pieces, direction)),
      list_(pieces.list()),
      is_packed_(direction != GPUMEM_D2D),
      starts_{0},
      offsets_(is_packed_ ? list_.size() : 0) {
  size_t packed_end = 0;
  for (size_t i = 0; i < list_.size(); ++i) {
    const size_t skew = (is_upload() ? list_[i].dst : list_[i].src) % kWord;
    const size_t room = is_packed_ ? round_up(skew + list_[i].bytes, kWord) : 0;
    if (packed_end + room + (i + 1 - starts_.back()) * sizeof(Piece) > chunk_bytes()) {
      starts_.push_back(i);
      packed_end = 0;
    }
    if (is_packed_) offsets_[i] = static_cast<uint32_t>(packed_end + skew);
    packed_end += room;
  }
  starts_.push_back(list_.size());
}

void PieceCargo::move_part(size_t chunk, size_t part, Cell cell) const noexcept {
  if (!is_packed_) return;
  // Scattered pieces defeat the hardware's prefetcher.
  constexpr size_t kLookAhead = 4;
  const auto host_side = [&](size_t i) { return is_upload() ? list_[i].src : list_[i].dst; };
  const size_t count = starts_[chunk + 1] - starts_[chunk];
  const size_t end = starts_[chunk] + count * (part + 1) / parts();
  for (size_t i = starts_[chunk] + count * part / parts(); i < end; ++i) {
    if (i + kLookAhead < end) __builtin_prefetch(pointer_to(host_side(i + kLookAhead)));
    move(host_side(i), cell, offsets_[i], list_[i].bytes);
  }
}

void PieceCargo::submit(size_t chunk, Cell cell, const StreamRef& stream) const {
  const size_t count = starts_[chunk + 1] - starts_[chunk];
  const size_t list_offset = chunk_bytes() - count * sizeof(Piece);
  auto* const first = reinterpret_cast<Piece*>(cell.host + list_offset);
  Piece* entry = first;
  size_t bytes = 0;
  for (size_t i = starts_[chunk]; i < starts_[chunk + 1]; ++i) {
    Piece piece = list_[i];
    if (is_packed_) (is_upload() ? piece.src : piece.dst) = cell.device + offsets_[i];
    bytes += piece.bytes;
    *entry++ = piece;
  }
  stream.context().copy_pieces({first, cell.device + list_offset, count, bytes}, stream.handle);
}

}  // namespace gpumem::internal
