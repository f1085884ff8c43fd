// Ranges of a file as cargo. Workers read or write the cells with one system call for each part.
#pragma once

#include <mutex>

#include "gpumem/file.h"
#include "os/file.hpp"
#include "transfer/pipeline.hpp"

namespace gpumem::internal {

class FileCargo final : public Cargo {
 public:
  // What is left of a call's ranges.
  struct Cursor {
    const gpumem_file_range_t* range;
    const gpumem_file_range_t* end;
    size_t done_in_range = 0;
  };

  // Takes a few GiB at most from `cursor`, so that its own memory is bounded. `total_bytes` is that
  // of the whole call. The driver's batch does not keep managed memory in order, hence `may_batch`.
  FileCargo(const File& file, Direction direction, size_t total_bytes, Cursor& cursor,
            bool may_batch);

  size_t chunks() const override { return starts_.size() - 1; }
  void move_part(size_t chunk, size_t part, Cell cell) const noexcept override;
  void submit(size_t chunk, Cell cell, const StreamRef& stream) const override;

  // After the run: adds the bytes that were done to `bytes_done`, and fails if that is not all.
  void finish(size_t& bytes_done) const;

 private:
  struct Part {
    uint64_t in_file;
    Address on_device;
    uint32_t in_cell;
    uint32_t bytes;
    bool starts_range;  // one copy must not span two allocations that happen to touch
  };

  size_t bytes_for_part_at(uint64_t offset, size_t left) const;

  const File& file_;
  const bool may_batch_;
  std::vector<Part> list_;
  std::vector<size_t> starts_;  // each chunk's first part, and the end

  // The first part that has stopped short. Later ones are skipped, and earlier ones all finish.
  mutable std::atomic<size_t> failed_part_{SIZE_MAX};
  mutable std::mutex failure_mutex_;
  mutable File::Outcome failure_{};
};

}  // namespace gpumem::internal
