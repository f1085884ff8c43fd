// Worker threads that help callers with jobs made of small pieces.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "os/os.hpp"

namespace gpumem::internal {

// Its owner must be able to finish it alone: help is never promised, and never waited for.
class Job {
 public:
  // Does one piece, or returns false at once if none is available now.
  virtual bool help() noexcept = 0;

 protected:
  ~Job() = default;
};

// Threads start when first wanted, and sleep soon after the work runs out. Never destroyed.
class ThreadPool {
  struct alignas(kCacheLine) Seat {
    std::atomic<Job*> job{nullptr};
    std::atomic<bool> taken{false};
    alignas(kCacheLine) std::atomic<unsigned> visitors{0};
  };

 public:
  // Its threads run on `cpus`, wherever the application's own are pinned later.
  ThreadPool(unsigned most_workers, const CpuSet& cpus)
      : most_workers_(most_workers), cpus_(cpus) {}

  // Offers a job to the workers for as long as this object lives.
  class Offer {
   public:
    Offer(ThreadPool& threads, Job& job) noexcept;
    Offer(const Offer&) = delete;
    Offer& operator=(const Offer&) = delete;
    ~Offer();

   private:
    Seat* seat_ = nullptr;
  };

  // Sees to it that `workers` will be awake. The first few wake the others.
  void wake(unsigned workers) noexcept;
  // How long workers spin once no job is left. By default they sleep at once.
  void set_linger(std::chrono::microseconds linger) {
    linger_.store(linger, std::memory_order_relaxed);
  }
  unsigned most_workers() const { return most_workers_; }
  bool has_workers() const { return most_workers_ > 0; }
  bool is_awake() const { return awake_.load(std::memory_order_relaxed) > 0; }

  // Commits the pages of a fresh mapping, which is most of the time that pinning takes.
  void touch_pages(Address pages, size_t bytes) noexcept;

 private:
  static constexpr size_t kSeats = 16;

  void wake_one() noexcept;
  void work() noexcept;
  enum class Found : uint8_t { no_job, no_piece, pieces };
  Found visit_seats() noexcept;
  void help_until_idle() noexcept;

  Seat seats_[kSeats];
  const unsigned most_workers_;
  const CpuSet cpus_;
  std::atomic<std::chrono::microseconds> linger_{};
  std::atomic<unsigned> awake_{0};
  std::atomic<unsigned> wanted_{0};
  std::mutex mutex_;
  std::condition_variable wake_up_;
  unsigned asleep_ = 0;
  unsigned summoned_ = 0;
};

}  // namespace gpumem::internal
