#include "memory/patterns.hpp"

#include <cmath>
#include <random>

#include "harness/units.hpp"
#include "workloads/memory_api.hpp"

namespace bench {
namespace {

using Random = std::mt19937_64;

size_t between(size_t least, size_t most, Random& random) {
  return least + random() % (most - least + 1);
}

// Fills `slots` with blocks, and then replaces a random one in each step.
Pattern replacements(size_t slots, size_t steps, size_t (*next_size)(Random&)) {
  return {[=](Trial& trial) {
    Random random;
    const Stream& stream = trial.new_stream();
    std::vector<void*> blocks(slots);
    for (void*& block : blocks) block = trial.allocate(next_size(random), stream);
    for (size_t step = 0; step < steps && trial.has_time(); ++step) {
      void*& block = blocks[random() % slots];
      trial.free(block, stream);
      block = trial.allocate(next_size(random), stream);
    }
  }};
}

// Working arrays of 1 to 24 MiB, all live at once.
std::vector<void*> temporaries(Trial& trial, size_t count, cudaStream_t stream, Random& random) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = trial.allocate(between(MiB, 24 * MiB, random), stream);
  return blocks;
}

}  // namespace

// Few and large blocks, whose holes seldom fit the next request.
Pattern mixed_sizes() {
  Pattern pattern =
      replacements(112, 20'000, [](Random& random) { return between(1, 256 * MiB, random); });
  pattern.device_bytes = 24 * GiB;
  return pattern;
}

// The sizes of alloc/churn, in a sequence that never repeats, so no layout settles.
Pattern long_churn() {
  return replacements(1000, 1'000'000, [](Random& random) {
    return static_cast<size_t>(std::exp2(std::uniform_real_distribution<double>(8, 24)(random)));
  });
}

// A server that makes a stream for each job, and keeps the job's small result.
Pattern stream_per_job() {
  const auto play = [](Trial& trial) {
    for (int job = 0; job < 400 && trial.has_time(); ++job) {
      const Stream stream;
      void* scratch = trial.allocate(24 * MiB, stream);
      trial.free(scratch, stream);
      trial.allocate(512 * KiB, stream);
      trial.wait(stream);
    }
  };
  return {play, 1, 0, Peers::kNotPyTorch};
}

// The stages of a pipeline, each on its own stream. A stage leaves two of its arrays behind.
Pattern streams_in_turn() {
  static constexpr size_t kStages = 32;
  const auto play = [](Trial& trial) {
    Random random;
    for (size_t stage = 0; stage < kStages && trial.has_time(); ++stage) {
      const Stream& stream = trial.new_stream();
      std::vector<void*> arrays = temporaries(trial, 80, stream, random);
      arrays.front() = arrays[arrays.size() / 2] = nullptr;
      for (void* array : arrays) trial.free(array, stream);
      trial.wait(stream);
    }
  };
  return {play, kStages};
}

// Only one stream has work at a time, but the allocator never sees the waits that prove it.
Pattern streams_that_wait_through_cuda(Calls calls) {
  static constexpr size_t kStreams = 64;
  const auto play = [](Trial& trial) {
    Random random;
    std::vector<cudaStream_t> streams(kStreams);
    for (cudaStream_t& stream : streams) stream = trial.new_stream();
    for (size_t turn = 0; turn < 4 * kStreams && trial.has_time(); ++turn) {
      cudaStream_t stream = streams[turn % kStreams];
      for (void* array : temporaries(trial, 20, stream, random)) {
        check(cudaMemsetAsync(array, 0, MiB, stream));
        trial.free(array, stream);
      }
      check(cudaStreamSynchronize(stream));
    }
  };
  return {play, kStreams, 0, Peers::kAll, calls};
}

// Small results are allocated between large arrays. The arrays go, and the program trims.
Pattern results_among_temporaries() {
  const auto play = [](Trial& trial) {
    Random random;
    const Stream& stream = trial.new_stream();
    std::vector<void*> arrays(500);
    for (void*& array : arrays) {
      array = temporaries(trial, 1, stream, random).front();
      trial.allocate(between(256, 64 * KiB, random), stream);
    }
    for (void* array : arrays) trial.free(array, stream);
    trial.trim();
  };
  return {play, 1, 0, Peers::kAll, Calls::kPlain, 8 * GiB};
}

// Code written for cudaMalloc, whose destructors free without waiting. No peer has such calls.
Pattern blocks_for_any_stream() {
  const auto play = [](Trial& trial) {
    for (int i = 0; i < 4000; ++i) trial.free(trial.allocate(4 * MiB, nullptr), nullptr);
  };
  return {play, 1, 0, Peers::kNone, Calls::kAnyStream};
}

Pattern mapping_workload() {
  const auto play = [](Trial& trial) {
    const std::shared_ptr<Allocator> borrowed(&trial, [](Allocator*) {});
    const Library* library = trial.library();
    map_alone(library != nullptr ? gpumem_api(*library, borrowed) : cuda_api("peer", borrowed),
              [&] { return trial.has_time(); });
  };
  return {play, kMappingStreams, 0, Peers::kNotPyTorch};
}

}  // namespace bench
