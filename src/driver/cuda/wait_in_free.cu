#include "driver/cuda/wait_in_free.hpp"

#include <atomic>
#include <chrono>
#include <thread>

#include "driver/cuda/functions.hpp"

namespace gpumem::internal {
namespace {

// Zero if the device has no room.
CUdeviceptr allocate_spare() {
  CUdeviceptr spare = 0;
  const CUresult result = cu.MemAlloc(&spare, 256);
  return has_room(result, "waiting for the device") ? spare : 0;
}

void free_spare(CUdeviceptr spare) { check(cu.MemFree(spare), "waiting for the device"); }

// Work that ends a while after it is told that the free is about to start.
struct SlowWork {
  static void run(void* data) {
    SlowWork& work = *static_cast<SlowWork*>(data);
    // Some tools make the launch wait for this function, and then the word never comes.
    const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    while (!work.is_free_near && std::chrono::steady_clock::now() < limit)
      std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    work.is_done = true;
  }

  std::atomic<bool> is_free_near{false};
  std::atomic<bool> is_done{false};
};

bool does_free_outlast_work(CUdeviceptr spare) {
  Cleanup unused([&] { cu.MemFree(spare); });
  CUstream stream = nullptr;
  check(cu.StreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0), "creating a stream");
  SlowWork work;
  const Cleanup outlast_the_work([&] {
    cu.StreamSynchronize(stream);
    cu.StreamDestroy(stream);
  });
  check(cu.LaunchHostFunc(stream, SlowWork::run, &work), "queuing a callback");
  unused.dismiss();
  work.is_free_near = true;
  const bool was_running = !work.is_done;
  free_spare(spare);
  return was_running && work.is_done;
}

}  // namespace

// The driver cuts small allocations from a larger piece. One that is never freed keeps that piece,
// so that the others are quick and still succeed when the device is full.
WaitInFree::WaitInFree() { allocate_spare(); }

bool WaitInFree::does_wait() {
  const std::lock_guard lock(mutex_);
  // One round could pass by luck, if this thread is paused just before the free.
  constexpr int kRounds = 2;
  for (int round = 1; !does_free_wait_; ++round) {
    const CUdeviceptr spare = allocate_spare();
    if (!spare) return false;
    const bool has_waited = does_free_outlast_work(spare);
    if (!has_waited || round == kRounds) does_free_wait_ = has_waited;
  }
  return *does_free_wait_;
}

bool WaitInFree::wait() {
  const CUdeviceptr spare = does_wait() ? allocate_spare() : 0;
  if (spare) free_spare(spare);
  return spare != 0;
}

}  // namespace gpumem::internal
