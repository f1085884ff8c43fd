// A staged copy. Workers claim small parts and move them between the caller's memory and a ring of
// pinned cells, while the caller alone talks to the driver. There is no barrier between chunks.
#pragma once

#include <chrono>

#include "base/copy_loop.hpp"
#include "transfer/large_downloads.hpp"
#include "transfer/staging.hpp"

namespace gpumem::internal {

// Below these the driver's own staging is as fast.
constexpr size_t kLeastStagedUpload = 64 * KiB;
constexpr size_t kLeastStagedDownload = 256 * KiB;

// A chunk's place in the ring, and how the CPU fills or drains it.
struct Cell {
  Address host;
  Address device;  // zero if the cell is not pinned
  CopyLoop loop;
};

// What is copied, cut into chunks that each fit a cell, and each chunk into parts.
class Cargo {
 public:
  static constexpr unsigned kPartsPerChunk = 8;  // at least
  // A chunk is ready only with its slowest part, so parts are short.
  static constexpr size_t kPartBytes = kSmallestChunk / kPartsPerChunk;

  // For about `bytes` in all, in chunks of at least `least_chunk`.
  Cargo(bool is_upload, size_t bytes, size_t least_chunk = 0);

  virtual size_t chunks() const = 0;
  // Between the caller's memory and the cell, on any thread.
  virtual void move_part(size_t chunk, size_t part, Cell cell) const noexcept = 0;
  // Queues the work between the cell and the device.
  virtual void submit(size_t chunk, Cell cell, const StreamRef& stream) const = 0;

  bool is_upload() const { return is_upload_; }
  size_t bytes() const { return bytes_; }
  size_t chunk_bytes() const { return chunk_bytes_; }
  size_t parts() const { return chunk_bytes_ / kPartBytes; }
  // Of a ring that holds every chunk at once.
  size_t ring_bytes() const { return chunks() * chunk_bytes_; }

 protected:
  ~Cargo() = default;

  // Whichever way this cargo goes.
  void move(Address callers, const Cell& cell, size_t offset, size_t bytes) const noexcept {
    is_upload_ ? copy_bytes(cell.loop, cell.host + offset, callers, bytes)
               : copy_bytes(cell.loop, callers, cell.host + offset, bytes);
  }

 private:
  const bool is_upload_;
  const size_t bytes_;
  const size_t chunk_bytes_;
};

class Stager {
 public:
  Stager(ThreadPool& threads, const Settings& settings, int devices)
      : threads_(threads), settings_(settings), staging_(devices) {}

  // Whether workers are worth waking for a copy of `bytes` that starts now.
  bool expects_help(bool is_upload, size_t bytes);
  // For a copy that did without them, since the next of a series should not.
  void on_copy_ended() { last_copy_ended_ = std::chrono::steady_clock::now(); }
  void wake_workers() { threads_.wake(Cargo::kPartsPerChunk); }

  // An upload has been read and queued on return, and a download has arrived. False, with nothing
  // done, if no staging memory is idle.
  bool try_run(const Cargo& cargo, const StreamRef& stream, bool wants_help);
  // The same, but first makes sure that it is not the stream's own work that holds the memory.
  bool run(const Cargo& cargo, const StreamRef& stream, bool wants_help);
  // The same, but with no staging memory it goes chunk by chunk through ordinary memory.
  void run_in_any_case(const Cargo& cargo, const StreamRef& stream);

  LargeDownloads& large_downloads() { return large_downloads_; }
  size_t bytes_on(int device) { return staging_.bytes_on(device); }

 private:
  bool is_in_a_series() const;
  std::chrono::microseconds wanted_linger() const;

  ThreadPool& threads_;
  const Settings& settings_;
  Staging staging_;
  LargeDownloads large_downloads_;
  std::atomic<std::chrono::steady_clock::time_point> last_copy_ended_{};
};

}  // namespace gpumem::internal
