// The cost of allocating and freeing, with no other work on the stream.
#include <array>
#include <cmath>
#include <deque>
#include <numeric>
#include <random>

#include "harness/timing.hpp"
#include "peers/allocators.hpp"
#include "rows/rows.hpp"
#include "support/device.hpp"

namespace bench {
namespace {

constexpr double kRoundOfSizes = 4 * kMillisecond;
constexpr double kBudget = 400 * kMillisecond;

// A set of live blocks, in which each step replaces a random one by one of a random size.
class Churn {
 public:
  // Sizes are log-uniform from 256 bytes to `largest`. Every allocator meets the same sequence.
  Churn(Allocator& allocator, const Stream& stream, size_t blocks, size_t largest)
      : allocator_(allocator), stream_(stream), steps_(blocks <= 1000 ? 1U << 16 : 1U << 20) {
    std::mt19937_64 random(1);
    std::uniform_real_distribution<double> log_size(8, std::log2(largest));
    for (Step& step : steps_) {
      step.slot = static_cast<uint32_t>(random() % blocks);
      step.bytes = static_cast<uint32_t>(std::exp2(log_size(random)));
    }
    for (size_t i = 0; i < blocks; ++i) live_.push_back(allocate(steps_[i].bytes));
  }
  Churn(const Churn&) = delete;
  Churn& operator=(const Churn&) = delete;

  void step() {
    const Step step = steps_[steps_taken_++ & (steps_.size() - 1)];
    Live& block = live_[step.slot];
    allocator_.release(block.ptr, block.bytes, stream_);
    block = allocate(step.bytes);
  }

  // Lets pools reach their working size: one pass over the sequence, unless that takes too long.
  void settle(double most_ns) {
    const double deadline = now_ns() + most_ns;
    while (steps_taken_ < steps_.size() && now_ns() < deadline) step();
  }

  // Checks that the blocks are disjoint and writable, and frees them.
  void finish() {
    std::sort(live_.begin(), live_.end(), [](Live a, Live b) { return a.ptr < b.ptr; });
    for (size_t i = 1; i < live_.size(); ++i) {
      require(live_[i - 1].ptr + live_[i - 1].bytes <= live_[i].ptr, "live blocks overlap");
    }
    for (size_t i = 0; i < live_.size(); i += live_.size() / 100) {
      check(cudaMemsetAsync(live_[i].ptr, 0, live_[i].bytes, stream_));
    }
    for (Live block : live_) allocator_.release(block.ptr, block.bytes, stream_);
    stream_.wait();
  }

 private:
  struct Step {
    uint32_t slot;
    uint32_t bytes;
  };
  struct Live {
    char* ptr;
    size_t bytes;
  };

  Live allocate(size_t bytes) {
    return {static_cast<char*>(allocator_.allocate(bytes, stream_)), bytes};
  }

  Allocator& allocator_;
  const Stream& stream_;
  std::vector<Step> steps_;
  std::vector<Live> live_;
  size_t steps_taken_ = 0;
};

using Round = std::function<double()>;

Figures compare(const std::vector<NamedAllocator>& allocators,
                const std::function<Round(Allocator&)>& make_round) {
  std::vector<Contender> contenders;
  contenders.reserve(allocators.size());
  for (const auto& [name, allocator] : allocators) {
    contenders.push_back({name, allocator ? make_round(*allocator) : nullptr});
  }
  return interleave(contenders, kBudget);
}

// Allocates 4 KiB and frees it; the mean over `threads` threads with a stream apiece.
double pair_round(Allocator& allocator, size_t threads) {
  const auto pair = [&](cudaStream_t stream) {
    allocator.release(allocator.allocate(4 * KiB, stream), 4 * KiB, stream);
  };
  const auto prepare = [&](size_t thread) {
    check(cudaSetDevice(0));
    pair(thread_stream(thread));
  };
  const std::vector<double> times = on_threads(threads, prepare, [&](size_t thread) {
    cudaStream_t stream = thread_stream(thread);
    return ns_per_call(kRoundOfSizes, [&] { pair(stream); });
  });
  return std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(threads);
}

Figures pairs(const std::vector<NamedAllocator>& allocators, size_t threads = 1) {
  return compare(allocators, [&](Allocator& allocator) -> Round {
    return [&] { return pair_round(allocator, threads); };
  });
}

// gpumem called through `calls`, against one other allocator.
Figures pairs_against(Calls calls, const char* name, std::unique_ptr<Allocator> other) {
  std::vector<NamedAllocator> allocators = gpumem_allocators(calls);
  allocators.push_back({name, std::move(other)});
  return pairs(allocators);
}

Figures request_pairs(Calls calls) {
  return pairs_against(calls, "gpumem_malloc", make_gpumem_allocator());
}

Figures any_stream_pairs() {
  return pairs_against(Calls::kAnyStream, kBlocking, make_blocking_allocator());
}

// Allocates six buffers of 1 MiB, frees them all and waits for the stream.
double frame_round(Allocator& allocator) {
  const Stream& stream = thread_stream();
  return ns_per_call(kRoundOfSizes, [&] {
    std::array<void*, 6> buffers{};
    for (void*& buffer : buffers) buffer = allocator.allocate(MiB, stream);
    for (void* buffer : buffers) allocator.release(buffer, MiB, stream);
    stream.wait();
  });
}

Figures frames() {
  return compare(with_peers(), [](Allocator& allocator) -> Round {
    return [&] { return frame_round(allocator); };
  });
}

Round churn_round(Churn& churn) {
  churn.settle(400 * kMillisecond);
  return [&] { return ns_per_call(kRoundOfSizes, [&] { churn.step(); }); };
}

Figures churns() {
  const auto allocators = with_peers();
  need_device_memory(16 * GiB);
  std::deque<Churn> sets;
  Figures figures = compare(allocators, [&](Allocator& allocator) {
    return churn_round(sets.emplace_back(allocator, thread_stream(), 1000, 16 * MiB));
  });
  for (Churn& set : sets) set.finish();
  return figures;
}

Figures churn_memory() {
  start_afresh();
  const auto allocator = make_gpumem_allocator();
  Churn churn(*allocator, thread_stream(), 1000, 16 * MiB);
  churn.settle(HUGE_VAL);
  const gpumem_stats_t stats = device_stats();
  churn.finish();
  return {{"peak reserved", stats.peak_reserved_bytes}, {"peak live", stats.peak_live_bytes}};
}

Figures churn_scaling() {
  start_afresh();
  const auto allocator = make_gpumem_allocator();
  Churn many(*allocator, thread_stream(0), 100'000, 64 * KiB);
  Churn few(*allocator, thread_stream(1), 1000, 64 * KiB);
  Figures figures = interleave(
      {{"100,000 live", churn_round(many)}, {"1,000 live", churn_round(few)}}, kBudget / 2);
  many.finish();
  few.finish();
  return figures;
}

}  // namespace

void add_allocation_rows(Rows& rows) {
  const auto pair = shared([] { return pairs(with_peers()); });
  const auto churn = shared(churns);
  const auto threads = shared([] { return pairs(with_peers(), kThreads); });
  rows.push_back({"alloc/pair", speed_up(3, {kKeepAll}), pair});
  rows.push_back({"alloc/churn", speed_up(10, {kKeepAll}), churn});
  rows.push_back({"alloc/threads", speed_up(50, {kKeepAll}), threads});
  rows.push_back({"alloc/frame", speed_up(10, {kKeepAll}), frames});
  rows.push_back({"alloc/best-peer/pair", speed_up(2), pair});
  rows.push_back({"alloc/best-peer/churn", speed_up(2.5), churn});
  rows.push_back({"alloc/best-peer/threads", speed_up(25), threads});
  rows.push_back({"alloc/best-peer/deferred-pair", speed_up(1.3),
                  [] { return pairs(with_peers(Calls::kDeferredFree)); }});
  rows.push_back({"alloc/best-peer/own-stream-pair", speed_up(3),
                  [] { return pairs(with_peers(Calls::kOwnStream)); }});
  rows.push_back(
      {"alloc/request/plain", ceiling(1.3), [] { return request_pairs(Calls::kRequest); }});
  rows.push_back(
      {"alloc/request/torch", ceiling(1.3), [] { return request_pairs(Calls::kTorchRequest); }});
  rows.push_back({"alloc/any-stream-pair", speed_up(1), any_stream_pairs});
  rows.push_back({"alloc/churn-memory", ceiling(1.25), churn_memory, Unit::kBytes});
  rows.push_back({"alloc/churn-scaling", ceiling(2), churn_scaling});
}

}  // namespace bench
