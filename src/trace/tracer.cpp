#include "trace/tracer.hpp"

#include <algorithm>

#include "os/os.hpp"
#include "os/process.hpp"

namespace gpumem::internal {
namespace {

// The most that a crash loses.
constexpr std::chrono::milliseconds kWritePeriod{20};
// A tray with this many events wakes the writer.
constexpr size_t kDue = 8192;
// With this many the disk is too slow, and the caller waits for it rather than lose events.
constexpr size_t kFull = 8 * kDue;

}  // namespace

Tracer& tracer() {
  static auto* const only = new Tracer;
  return *only;
}

std::string Tracer::start(const std::string& path) {
  auto file = std::make_unique<TraceFile>(path);
  std::string name = file->path();
  const std::lock_guard lock(mutex_);
  finish();
  // What threads added as the last trace ended.
  take_events();
  file->begin();
  file_ = std::move(file);
  // Without the thread, events are written when a tray is full, and at the end.
  if (!has_writer_) has_writer_ = start_thread("gpumem trace", [this] { keep_writing(); });
  is_due_.notify_all();
  watchers |= kTraceWatcher;
  return name;
}

void Tracer::stop() noexcept {
  const std::lock_guard lock(mutex_);
  finish();
}

void Tracer::dismiss_writer() {
  std::unique_lock lock(mutex_);
  is_writer_dismissed_ = true;
  is_due_.notify_all();
  is_due_.wait(lock, [this] { return !has_writer_; });
}

void Tracer::record(trace::Event& event) noexcept {
  thread_local struct {
    uint32_t id;
    Tray* tray;
  } thread;
  if (!thread.tray) {
    thread = {thread_id(), &trays_[threads_seen_++ % std::size(trays_)]};
  }
  event.thread = thread.id;
  size_t count = 0;
  try {
    Tray& tray = *thread.tray;
    const std::lock_guard lock(tray.lock);
    event.time_ns = monotonic_ns();
    tray.filling.push_back(event);
    count = tray.filling.size();
  } catch (const std::bad_alloc&) {
    const std::lock_guard lock(mutex_);
    flush();
    return abandon("the host is out of memory");
  }
  if (count == kDue) is_due_.notify_all();
  // Many programs die when memory runs out or is overwritten, and these events say why.
  if (count >= kFull || event.type == trace::Type::out_of_memory ||
      event.type == trace::Type::finding) {
    const std::lock_guard lock(mutex_);
    flush();
  }
}

// One thread serves every trace, and sleeps in between.
void Tracer::keep_writing() {
  std::unique_lock lock(mutex_);
  while (!is_writer_dismissed_) {
    flush();
    file_ ? (void)is_due_.wait_for(lock, kWritePeriod) : is_due_.wait(lock);
  }
  has_writer_ = false;
  is_due_.notify_all();
}

// With all trays locked at once, no event that stays behind is older than one that is taken.
void Tracer::take_events() noexcept {
  for (Tray& tray : trays_) tray.taken.clear();
  for (Tray& tray : trays_) tray.lock.lock();
  for (Tray& tray : trays_) {
    tray.filling.swap(tray.taken);
    tray.lock.unlock();
  }
}

const Tracer::Events& Tracer::merge_taken() {
  struct Run {
    const Events* events;
    size_t next;
  };
  std::vector<Run> runs;
  for (const Tray& tray : trays_) {
    if (!tray.taken.empty()) runs.push_back({&tray.taken, 0});
  }
  if (runs.size() == 1) return *runs.front().events;

  const auto is_later = [](const Run& a, const Run& b) {
    return (*a.events)[a.next].time_ns > (*b.events)[b.next].time_ns;
  };
  merged_.clear();
  std::make_heap(runs.begin(), runs.end(), is_later);
  while (!runs.empty()) {
    std::pop_heap(runs.begin(), runs.end(), is_later);
    Run& earliest = runs.back();
    merged_.push_back((*earliest.events)[earliest.next++]);
    if (earliest.next == earliest.events->size()) {
      runs.pop_back();
    } else {
      std::push_heap(runs.begin(), runs.end(), is_later);
    }
  }
  return merged_;
}

void Tracer::flush() noexcept {
  take_events();
  try {
    if (file_) file_->append(merge_taken());
  } catch (const std::exception& error) {
    abandon(error.what());
  }
}

void Tracer::finish() noexcept {
  watchers &= ~kTraceWatcher;
  flush();
  try {
    if (file_) file_->end();
  } catch (const std::exception& error) {
    abandon(error.what());
  }
  file_.reset();
}

void Tracer::abandon(const char* reason) noexcept {
  if (file_) std::fprintf(stderr, "gpumem: %s; the trace ends here\n", reason);
  watchers &= ~kTraceWatcher;
  file_.reset();
}

}  // namespace gpumem::internal
