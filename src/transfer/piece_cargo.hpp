// Many small copies as cargo: one kernel per chunk follows a list that lies at the end of the cell.
#pragma once

#include "transfer/pipeline.hpp"

namespace gpumem::internal {

class Pieces {
 public:
  // Cuts the copy so that no thread, on the host or the device, has much more to do than another.
  void add(Address dst, Address src, size_t bytes) {
    constexpr size_t kLargestPiece = 32 * KiB;
    bytes_ += bytes;
    for (size_t done = 0; done < bytes; done += kLargestPiece) {
      list_.push_back({dst + done, src + done, std::min(kLargestPiece, bytes - done)});
    }
  }
  Piece take_last() {
    const Piece last = list_.back();
    list_.pop_back();
    bytes_ -= last.bytes;
    return last;
  }

  const std::vector<Piece>& list() const { return list_; }
  size_t bytes() const { return bytes_; }

 private:
  std::vector<Piece> list_;
  size_t bytes_ = 0;
};

class PieceCargo final : public Cargo {
 public:
  // The host side of the pieces, if `direction` has one, is packed into the cells. With
  // GPUMEM_D2D the kernel reaches both sides itself, and the cells hold nothing but the list.
  PieceCargo(const Pieces& pieces, Direction direction);

  size_t chunks() const override { return starts_.size() - 1; }
  void move_part(size_t chunk, size_t part, Cell cell) const noexcept override;
  void submit(size_t chunk, Cell cell, const StreamRef& stream) const override;

 private:
  const std::vector<Piece>& list_;
  const bool is_packed_;
  std::vector<size_t> starts_;     // each chunk's first piece, and the end
  std::vector<uint32_t> offsets_;  // of each packed piece in its cell
};

}  // namespace gpumem::internal
