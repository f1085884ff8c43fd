#include "driver/host/host_stream.hpp"

#include <atomic>

#include "base/error.hpp"
#include "os/os.hpp"

namespace gpumem::internal {
namespace {

constexpr std::chrono::milliseconds kThreadLinger{10};

std::atomic<uint64_t> last_id{0};
thread_local bool in_task = false;

}  // namespace

bool Ticket::is_complete() const {
  if (!stream) return true;
  const std::lock_guard lock(stream->mutex_);
  return stream->done_ >= tasks;
}

void Ticket::wait() const {
  if (!stream) return;
  std::unique_lock lock(stream->mutex_);
  stream->changed_.wait(lock, [&] { return stream->done_ >= tasks; });
}

HostStream::HostStream() : id_(++last_id) {}

bool HostStream::is_in_task() { return in_task; }

void HostStream::enqueue(Task task) {
  std::unique_lock lock(mutex_);
  if (!has_thread_ &&
      !start_thread("gpumem-stream", [self = shared_from_this()] { self->run(); })) {
    fail(GPUMEM_ERROR_SYSTEM, "the host back end could not start a thread for the stream");
  }
  has_thread_ = true;
  waiting_.push_back(std::move(task));
  ++queued_;
  lock.unlock();
  changed_.notify_all();
}

Ticket HostStream::tail() {
  const std::lock_guard lock(mutex_);
  return done_ == queued_ ? Ticket{} : Ticket{shared_from_this(), queued_};
}

void HostStream::run() {
  in_task = true;
  std::unique_lock lock(mutex_);
  while (changed_.wait_for(lock, kThreadLinger, [&] { return !waiting_.empty(); })) {
    Task task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    ++done_;
    changed_.notify_all();
  }
  has_thread_ = false;
}

}  // namespace gpumem::internal
