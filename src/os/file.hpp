// A caller's open file, read or written at any offset and from any number of threads.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"

namespace gpumem::internal {

// Fails, naming the limit, if the process can open no more files.
void require_spare_descriptor();

class File {
 public:
  enum class Use : uint8_t { read, write };
  // What direct I/O asks of offsets, sizes and addresses on any common disk.
  static constexpr size_t kDirectAlignment = 4 * KiB;

  struct Outcome {
    size_t bytes;  // fewer than asked for after an error, or at the end of the file
    int error;
  };

  // Fails unless `fd` can be used in that way at an offset. It stays the caller's.
  File(int fd, Use use);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  bool is_direct() const { return is_direct_; }
  // Fails if the range cannot be read, or written without a signal. Call it before transfer().
  void prepare_for(uint64_t offset, size_t bytes);
  Outcome transfer(uint64_t offset, Address memory, size_t bytes) const noexcept;
  // For a transfer that has stopped short at `offset`.
  [[noreturn]] void report(int error, uint64_t offset, size_t bytes_done) const;

 private:
  const int fd_;
  const Use use_;
  bool is_direct_ = false;
  uint64_t end_ = UINT64_MAX;  // of what there is to read, or of what the process may write
  int cached_fd_ = -1;         // the same file without O_DIRECT, for the ends of a range
};

}  // namespace gpumem::internal
