#include "transfer/file_cargo.hpp"

namespace gpumem::internal {
namespace {

constexpr size_t kAlignment = File::kDirectAlignment;
// Each part is a call to the system, and disks want long ones, so chunks are as long as they can
// be.
constexpr size_t kFewChunks = 8;

}  // namespace

// Parts end on round offsets. For direct I/O, the ends of a range that are not aligned are parts of
// their own, which go through the system's cache.
size_t FileCargo::bytes_for_part_at(uint64_t offset, size_t left) const {
  const bool is_ragged = file_.is_direct() && offset % kAlignment != 0;
  const size_t step = is_ragged ? kAlignment : chunk_bytes() / kPartsPerChunk;
  const size_t bytes = std::min(step - offset % step, left);
  return file_.is_direct() && bytes > kAlignment ? round_down(bytes, kAlignment) : bytes;
}

FileCargo::FileCargo(const File& file, Direction direction, size_t total_bytes, Cursor& cursor,
                     bool may_batch)
    : Cargo(direction == GPUMEM_H2D, total_bytes, total_bytes / kFewChunks),
      file_(file),
      may_batch_(may_batch),
      starts_{0} {
  constexpr size_t kMostParts = 8192;
  size_t filled = 0;
  while (cursor.range < cursor.end && list_.size() < kMostParts) {
    const gpumem_file_range_t& range = *cursor.range;
    if (cursor.done_in_range == range.bytes) {
      cursor = {cursor.range + 1, cursor.end};
      continue;
    }
    const uint64_t offset = range.offset + cursor.done_in_range;
    const size_t bytes = bytes_for_part_at(offset, range.bytes - cursor.done_in_range);
    if (file.is_direct() && bytes >= kAlignment) filled = align_up(filled, kAlignment);
    if (filled + bytes > chunk_bytes()) {
      starts_.push_back(list_.size());
      filled = 0;
    }
    list_.push_back({offset, address_of(range.dst) + cursor.done_in_range,
                     static_cast<uint32_t>(filled), static_cast<uint32_t>(bytes),
                     cursor.done_in_range == 0});
    filled += bytes;
    cursor.done_in_range += bytes;
  }
  if (!list_.empty()) starts_.push_back(list_.size());
}

void FileCargo::move_part(size_t chunk, size_t part, Cell cell) const noexcept {
  const size_t count = starts_[chunk + 1] - starts_[chunk];
  const size_t end = starts_[chunk] + count * (part + 1) / parts();
  for (size_t i = starts_[chunk] + count * part / parts(); i < std::min<size_t>(end, failed_part_);
       ++i) {
    const Part& each = list_[i];
    const File::Outcome outcome =
        file_.transfer(each.in_file, cell.host + each.in_cell, each.bytes);
    if (outcome.bytes == each.bytes) continue;
    const std::lock_guard lock(failure_mutex_);
    if (i > failed_part_) return;
    failure_ = outcome;
    failed_part_ = i;
  }
}

void FileCargo::submit(size_t chunk, Cell cell, const StreamRef& stream) const {
  std::vector<Piece> copies;
  for (size_t i = starts_[chunk]; i < std::min<size_t>(starts_[chunk + 1], failed_part_); ++i) {
    const Part& each = list_[i];
    const Address staged = cell.host + each.in_cell;
    const Piece copy = is_upload() ? Piece{each.on_device, staged, each.bytes}
                                   : Piece{staged, each.on_device, each.bytes};
    Piece* const last = copies.empty() ? nullptr : &copies.back();
    if (last && last->dst + last->bytes == copy.dst && last->src + last->bytes == copy.src &&
        !each.starts_range) {
      last->bytes += copy.bytes;
    } else {
      copies.push_back(copy);
    }
  }
  const Direction direction = is_upload() ? GPUMEM_H2D : GPUMEM_D2H;
  if (may_batch_ && cell.device)
    return stream.context().copy_list(copies.data(), copies.size(), direction, false,
                                      stream.handle);
  for (const Piece& copy : copies)
    stream.context().copy({copy.dst}, {copy.src}, copy.bytes, direction, stream.handle);
}

void FileCargo::finish(size_t& bytes_done) const {
  const size_t failed = failed_part_;
  for (size_t i = 0; i < std::min(failed, list_.size()); ++i) bytes_done += list_[i].bytes;
  if (failed == SIZE_MAX) return;
  // The start of a part that was read has not been uploaded.
  file_.report(failure_.error, list_[failed].in_file + failure_.bytes,
               bytes_done + (is_upload() ? 0 : failure_.bytes));
}

}  // namespace gpumem::internal
