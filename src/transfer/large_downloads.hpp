// The large downloads that gpumem has queued. The copy engine finishes one before it starts the
// next, so a small download on another stream is better off with a kernel meanwhile. Only
// meanwhile: a kernel has to wait whenever other kernels fill the device.
#pragma once

#include <list>
#include <optional>

#include "heap/stream_ref.hpp"

namespace gpumem::internal {

// Thread-safe. Its mutex is held across queries of events.
class LargeDownloads {
 public:
  // This many take the engine longer than a kernel needs to start.
  static constexpr size_t kLeastBytes = 8 * MiB;

  // Runs `queue`, which queues one on a stream that is not capturing.
  template <class Queue>
  void track(const StreamRef& stream, Queue queue) {
    const Position download = begin(stream);
    const Cleanup at_the_end([&] { end(download, stream); });
    queue();
  }

  bool has_any() const { return count_.load(std::memory_order_relaxed) > 0; }
  // Whether one of another stream's has started and is not over.
  bool is_in_the_way(const StreamRef& stream) { return has_any() && look_for_one(stream); }

 private:
  struct Download {
    Fence start;
    std::optional<Fence> end;  // once all of it is queued
  };
  using Position = std::list<Download>::iterator;

  Position begin(const StreamRef& stream);
  void end(Position download, const StreamRef& stream) noexcept;
  bool look_for_one(const StreamRef& stream);
  void forget_finished();

  std::mutex mutex_;
  std::list<Download> downloads_;
  std::atomic<size_t> count_{0};
};

}  // namespace gpumem::internal
