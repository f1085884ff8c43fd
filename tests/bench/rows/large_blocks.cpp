// Large blocks of random size, where a request that misses the cache costs a call to the driver.
#include <random>

#include "harness/timing.hpp"
#include "peers/entrants.hpp"
#include "rows/rows.hpp"
#include "support/device.hpp"

namespace bench {
namespace {

constexpr size_t kLiveBytes = 16'000'000'000;

struct Sizes {
  size_t least;
  size_t most;
  size_t live;  // With zero, one block is live at a time.
};

// Each step draws a size, frees random blocks until it fits within the live bytes, and allocates.
class RandomBlocks {
 public:
  RandomBlocks(Allocator& allocator, Sizes sizes) : allocator_(allocator), sizes_(sizes) {}
  RandomBlocks(const RandomBlocks&) = delete;
  RandomBlocks& operator=(const RandomBlocks&) = delete;
  ~RandomBlocks() {
    while (!blocks_.empty()) free_one();
  }

  void step() {
    const size_t bytes = sizes_.least + random_() % (sizes_.most - sizes_.least + 1);
    while (!blocks_.empty() && live_ + bytes > sizes_.live) free_one();
    blocks_.emplace_back(allocator_.allocate(bytes, stream_), bytes);
    live_ += bytes;
    peak_live_ = std::max(peak_live_, live_);
  }

  // Touches both ends of each block, which faults if either has no memory behind it.
  void verify() const {
    for (const auto& [ptr, bytes] : blocks_) {
      check(cudaMemsetAsync(ptr, 0, 1, stream_));
      check(cudaMemsetAsync(static_cast<char*>(ptr) + bytes - 1, 0, 1, stream_));
    }
    check(cudaStreamSynchronize(stream_));
  }

  size_t peak_live() const { return peak_live_; }

 private:
  void free_one() {
    std::swap(blocks_[random_() % blocks_.size()], blocks_.back());
    const auto [ptr, bytes] = blocks_.back();
    blocks_.pop_back();
    live_ -= bytes;
    allocator_.release(ptr, bytes, stream_);
  }

  Allocator& allocator_;
  Sizes sizes_;
  cudaStream_t stream_ = thread_stream();
  std::mt19937_64 random_;
  std::vector<std::pair<void*, size_t>> blocks_;
  size_t live_ = 0;
  size_t peak_live_ = 0;
};

struct Outcome {
  Figures step_ns;
  Figures memory;  // The peaks of those who can tell, and then of live bytes.
};

Outcome measure(const Entrants& entrants, Sizes sizes) {
  constexpr int kWarmUpSteps = 50'000;
  // Mapping the live bytes for the first time can take half a second by itself.
  constexpr double kLongestWarmUp = 1500 * kMillisecond;
  // Long enough that a rare slow step is part of every round, and so of the median.
  constexpr double kRound = 20 * kMillisecond;

  Outcome outcome;
  size_t peak_live = 0;
  const auto time_steps = [&](const Entrant& entrant, std::unique_ptr<Allocator> allocator,
                              Figure& figure) {
    RandomBlocks blocks(*allocator, sizes);
    const double deadline = now_ns() + kLongestWarmUp;
    for (int i = 0; i < kWarmUpSteps && now_ns() < deadline; ++i) blocks.step();
    const auto round = [&] { return ns_per_call(kRound, [&] { blocks.step(); }); };
    figure = interleave({{entrant.name, round}}, 7 * kRound).front();
    blocks.verify();
    if (peak_live == 0) peak_live = blocks.peak_live();
    if (const std::optional<Reserved> reserved = allocator->reserved()) {
      figure.reserved_per_live = ratio(reserved->peak, blocks.peak_live());
      outcome.memory.push_back({entrant.name, reserved->peak});
    }
  };
  outcome.step_ns = one_at_a_time(entrants, time_steps);
  outcome.memory.push_back({"peak live", peak_live});
  return outcome;
}

// The peers left out would call the driver for nearly every block.
Outcome many_live(size_t largest) {
  constexpr size_t kRmmBytes = 40 * GiB;  // Neither has to grow, however it splits its memory.
  start_afresh();
  need_device_memory(kRmmBytes + GiB);
  Entrants entrants = gpumem_entrants();
  entrants.push_back(keep_all_entrant());
  entrants.push_back({"CUB", make_cub_allocator});
  entrants.push_back(module_entrant("PyTorch", "torch", "caching", 0));
  entrants.push_back(module_entrant("RMM pool", "rmm", "pool", kRmmBytes));
  entrants.push_back(module_entrant("RMM arena", "rmm", "arena", kRmmBytes));
  return measure(entrants, {1, largest, kLiveBytes});
}

// The device has no room to keep a block of each size, so one piece of memory must serve them all.
Figures one_live() {
  constexpr size_t kLeftFree = 4 * GiB;
  start_afresh();
  need_device_memory(kLeftFree);
  void* ballast = nullptr;
  check(cudaMalloc(&ballast, free_device_bytes() - kLeftFree));
  const std::unique_ptr<void, decltype(&cudaFree)> owner(ballast, cudaFree);

  Entrants entrants = gpumem_entrants();
  entrants.push_back(keep_all_entrant());
  Figures figures = measure(entrants, {32 * MiB, 2 * GiB, 0}).step_ns;
  figures.push_back({"allowed", 5 * kMicrosecond});
  return figures;
}

}  // namespace

void add_large_block_rows(Rows& rows) {
  rows.push_back({"alloc/one-large-block", ceiling(1, {"allowed"}), one_live});
  Rows memory_rows;
  for (size_t largest : {64 * MiB, 256 * MiB, GiB}) {
    const std::string name = "random/" + size_name(largest);
    const auto outcome = shared([=] { return many_live(largest); });
    rows.push_back({"alloc/" + name, speed_up(2), [=] { return outcome().step_ns; }});
    memory_rows.push_back({"memory/" + name, ceiling(1.5, {"peak live"}),
                           [=] { return outcome().memory; }, Unit::kBytes});
  }
  rows.insert(rows.end(), memory_rows.begin(), memory_rows.end());
}

}  // namespace bench
