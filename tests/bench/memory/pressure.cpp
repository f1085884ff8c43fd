// Patterns under a limit, in which every request has room beside the live blocks.
#include <future>
#include <random>
#include <thread>

#include "harness/timing.hpp"
#include "memory/patterns.hpp"
#include "workloads/kernels.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

// The block is freed while its kernel has yet to end, so it stays pending for that long.
void use_briefly(Trial& trial, size_t bytes, cudaStream_t stream) {
  constexpr uint32_t kKernelNs = 500'000;
  void* block = trial.try_allocate(bytes, stream);
  launch(Relay{{}, {}, kKernelNs}, stream);
  trial.free(block, stream);
}

// Allocates until the limit is reached. That last refusal is right, and is not counted.
std::vector<void*> fill_limit(Trial& trial, size_t limit, size_t bytes, cudaStream_t stream) {
  std::vector<void*> blocks;
  try {
    while (blocks.size() < limit / bytes) blocks.push_back(trial.allocate(bytes, stream));
  } catch (const Refused&) {
    require(!blocks.empty(), "the first block was refused");
  }
  return blocks;
}

}  // namespace

// A cache of 4K RGB frames, whose size divides no power of two, takes all that it can get.
Pattern equal_blocks() {
  static constexpr size_t kLimit = 8 * GiB;
  constexpr size_t kFrameBytes = size_t{3840} * 2160 * 3;
  return {[](Trial& trial) { fill_limit(trial, kLimit, kFrameBytes, trial.new_stream()); }, 1,
          kLimit};
}

// The second block fits only if the first gave back what it shed. No peer can resize a block.
Pattern shrink_then_allocate() {
  const auto play = [](Trial& trial) {
    const Library& library = *trial.library();
    const Stream& stream = trial.new_stream();
    void* block = nullptr;
    const auto free_block = [&](void** ptr) { library.api->gpumem_free(*ptr, stream); };
    const std::unique_ptr<void*, decltype(free_block)> owner(&block, free_block);
    for (size_t bytes : {4000 * MiB, 2100 * MiB}) {
      library.check(library.api->gpumem_realloc(&block, bytes, stream));
    }
    trial.try_allocate(5900 * MiB, stream);
  };
  return {play, 1, 8 * GiB, Peers::kNone};
}

// All free memory lies in holes between the blocks of a stream that is never idle. Another stream
// asks for a few bytes now and then.
Pattern beside_a_busy_stream() {
  static constexpr size_t kLimit = GiB;
  const auto play = [](Trial& trial) {
    const Stream& busy = trial.new_stream();
    const Stream& quiet = trial.new_stream();
    const std::vector<void*> blocks = fill_limit(trial, kLimit, 512 * KiB, busy);
    for (size_t i = 0; i < blocks.size(); ++i) {
      if (i % 4 != 0) trial.free(blocks[i], busy);
    }
    trial.wait(busy);

    auto requests = std::async(std::launch::async, [&] {
      check(cudaSetDevice(0));
      for (int i = 0; i < 100 && trial.has_time(); ++i) {
        std::this_thread::sleep_for(3ms);
        trial.free(trial.try_allocate(4 * KiB, quiet), quiet);
      }
    });
    for (int kernels = 1; requests.wait_for(200us) != std::future_status::ready; ++kernels) {
      use_briefly(trial, 4 * KiB, busy);
      if (kernels % 50 == 0) trial.wait(busy);  // Or its queue would grow without end.
    }
    requests.get();
  };
  return {play, 2, kLimit};
}

// Each thread holds one block at a time, so at most 200 MiB are live, but the room that one has
// waited for can be taken by the other.
Pattern two_threads_at_a_limit() {
  const auto play = [](Trial& trial) {
    const std::vector<cudaStream_t> streams{trial.new_stream(), trial.new_stream()};
    const auto prepare = [](size_t) { check(cudaSetDevice(0)); };
    on_threads(streams.size(), prepare, [&](size_t thread) {
      std::mt19937_64 random(thread);
      for (int i = 0; i < 1500 && trial.has_time(); ++i) {
        use_briefly(trial, (32 + random() % 69) * MiB, streams[thread]);
      }
      return 0.0;
    });
  };
  return {play, 2, 256 * MiB};
}

}  // namespace bench
