#include "os/thread_pool.hpp"

#include <algorithm>

#include "base/spin_lock.hpp"
#include "os/os.hpp"

namespace gpumem::internal {
namespace {

class PageToucher final : public Job {
 public:
  PageToucher(Address pages, size_t bytes) : next_(pages), end_(pages + bytes) {}

  bool help() noexcept override {
    const Address start = next_.fetch_add(kHugePage);
    if (start >= end_) return false;
    for (Address page = start; page < std::min(start + kHugePage, end_); page += 4 * KiB) {
      *static_cast<volatile char*>(pointer_to(page)) = 0;
    }
    return true;
  }

 private:
  std::atomic<Address> next_;
  const Address end_;
};

}  // namespace

ThreadPool::Offer::Offer(ThreadPool& threads, Job& job) noexcept {
  for (Seat& seat : threads.seats_) {
    if (seat.taken.exchange(true)) continue;
    seat.job = &job;
    seat_ = &seat;
    return;
  }
}

ThreadPool::Offer::~Offer() {
  if (!seat_) return;
  seat_->job = nullptr;
  for (Backoff backoff; seat_->visitors != 0;) backoff.wait();
  seat_->taken = false;
}

void ThreadPool::wake(unsigned workers) noexcept {
  workers = std::min(workers, most_workers_);
  if (awake_.load(std::memory_order_relaxed) >= workers) return;
  wanted_ = workers;
  // Each wake-up costs the caller a few microseconds, and saves the others a link of their chain.
  constexpr unsigned kWokenByTheCaller = 3;
  for (unsigned i = 0; i < kWokenByTheCaller; ++i) wake_one();
}

void ThreadPool::wake_one() noexcept {
  std::unique_lock lock(mutex_);
  if (awake_ >= wanted_) return;
  ++awake_;
  const bool has_sleeper = asleep_ > 0;
  if (has_sleeper) {
    --asleep_;
    ++summoned_;
  }
  lock.unlock();
  if (has_sleeper) {
    wake_up_.notify_one();
  } else if (!start_thread(
                 "gpumem-copy", [this] { work(); }, &cpus_)) {
    --awake_;
  }
}

void ThreadPool::help_until_idle() noexcept {
  using Clock = std::chrono::steady_clock;
  // A job may have no piece for a while: it is not on offer yet, or its stream is busy. Its owner
  // wakes the workers again when it has.
  constexpr std::chrono::microseconds kPatience{200};
  auto last_piece = Clock::now();
  for (bool has_seen_a_job = false;; relax_cpu()) {
    const Found found = visit_seats();
    if (found == Found::pieces) last_piece = Clock::now();
    has_seen_a_job |= found != Found::no_job;
    const std::chrono::microseconds linger = linger_.load(std::memory_order_relaxed);
    const bool is_over = found == Found::no_job && has_seen_a_job;
    // The end of a job follows its last piece by as long as the link takes, which is no idle time.
    if (Clock::now() - last_piece > (is_over && linger.count() == 0 ? linger : linger + kPatience))
      return;
  }
}

void ThreadPool::work() noexcept {
  for (;;) {
    // Workers wake each other, so that the caller can get on with its copy.
    wake_one();
    wake_one();
    help_until_idle();
    std::unique_lock lock(mutex_);
    --awake_;
    ++asleep_;
    wanted_ = 0;
    wake_up_.wait(lock, [this] { return summoned_ > 0; });
    --summoned_;
  }
}

ThreadPool::Found ThreadPool::visit_seats() noexcept {
  Found found = Found::no_job;
  for (Seat& seat : seats_) {
    if (!seat.job.load(std::memory_order_relaxed)) continue;
    found = std::max(found, Found::no_piece);
    ++seat.visitors;
    for (Job* job = nullptr; (job = seat.job) && job->help();) found = Found::pieces;
    --seat.visitors;
  }
  return found;
}

void ThreadPool::touch_pages(Address pages, size_t bytes) noexcept {
  PageToucher toucher(pages, bytes);
  const Offer offer(*this, toucher);
  wake(static_cast<unsigned>(std::min<size_t>(bytes / (4 * kHugePage), most_workers_)));
  while (toucher.help()) {
  }
}

}  // namespace gpumem::internal
