// Gathers events from all threads, and has a thread of its own write them in the order of time.
// So whatever cuts a trace short, what is there is the true beginning of the story.
#pragma once

#include <condition_variable>
#include <mutex>

#include "base/spin_lock.hpp"
#include "trace/trace_file.hpp"

namespace gpumem::internal {

class Tracer {
 public:
  // Ends the present trace once the new file is open. Returns that file's name.
  std::string start(const std::string& path);
  void stop() noexcept;

  // For the exit. Windows ends other threads wherever they are, which must not be under the mutex.
  void dismiss_writer();
  void record(trace::Event& event) noexcept;

 private:
  using Events = std::vector<trace::Event>;
  // Threads take these in turn. An event gets its time under the lock, so each is in order.
  struct alignas(kCacheLine) Tray {
    SpinLock lock;
    Events filling;
    Events taken;
  };

  void keep_writing();
  // The rest need the mutex.
  void take_events() noexcept;
  const Events& merge_taken();
  void flush() noexcept;
  void finish() noexcept;
  void abandon(const char* reason) noexcept;

  Tray trays_[64];
  std::atomic<unsigned> threads_seen_{0};
  std::mutex mutex_;
  std::condition_variable is_due_;
  std::unique_ptr<TraceFile> file_;
  bool has_writer_ = false;
  bool is_writer_dismissed_ = false;
  Events merged_;
};

Tracer& tracer();

}  // namespace gpumem::internal
