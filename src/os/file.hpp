// Files: a caller's, and those that gpumem makes.
#pragma once

#include <cstdint>
#include <string>
#include <system_error>

#include "base/bytes.hpp"
#include "gpumem/file.h"

namespace gpumem::internal {

// A caller's open file, read or written at any offset and from any number of threads.
class File {
 public:
  enum class Use : uint8_t { read, write };
  // What direct I/O asks of offsets, sizes and addresses on any common disk.
  static constexpr size_t kDirectAlignment = 4 * KiB;

  struct Outcome {
    size_t bytes;  // fewer than asked for after an error, or at the end of the file
    int error;     // in the system's own numbers
  };

  // Fails unless `handle` can be used in that way at an offset. It stays the caller's.
  File(gpumem_file_t handle, Use use);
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
  void prepare_for_ragged_ends();

  const gpumem_file_t handle_;
  const Use use_;
  bool is_direct_ = false;
  uint64_t end_ = UINT64_MAX;  // of what there is to read, or of what the process may write
  int cached_fd_ = -1;         // on Linux, the same file without O_DIRECT, for the ends of a range
  int64_t position_ = 0;       // on Windows, where transfers move it, the caller's
};

// A file that is written from its start to its end. No failure raises a signal.
class NewFile {
 public:
  NewFile() = default;
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  // It never opens a file that exists. `path` is UTF-8 on Windows.
  std::error_code create(const std::string& path);
  std::error_code append(std::string_view bytes);

 private:
  int fd_ = -1;
  uint64_t written_bytes_ = 0;
};

}  // namespace gpumem::internal
