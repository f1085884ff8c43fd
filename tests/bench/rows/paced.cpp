// Copies as real programs make them: frames at a steady pace, and small downloads beside other
// work.
#include <atomic>
#include <thread>

#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/transfer.hpp"
#include "support/verify.hpp"
#include "workloads/kernels.hpp"

namespace bench {
namespace {

struct Frames {
  size_t bytes;
  size_t hertz;
  double speed_up_up;
  double speed_up_down;
};

struct PacedFigures {
  Figures time;
  Figures cpu;  // of all threads, for each frame
};

// The caller sleeps between frames, so all CPU time is the copies' or their workers'.
PacedFigures at_a_pace(const Frames& frames, gpumem_direction_t direction) {
  constexpr HostMemory kMemory = HostMemory::kPageable;
  const Transfer transfer{direction, {frames.bytes}};
  const Mover movers[] = {gpumem_copy(transfer, kMemory), cuda_copy(transfer, kMemory)};
  const size_t per_turn = std::max<size_t>(frames.hertz / 20, 4);
  const Stream& stream = thread_stream();
  const Block block(frames.bytes, stream);
  std::vector<double> times[2];
  std::vector<double> cpu[2];
  take_turns(2, {4, 0}, [&](size_t i, bool is_warm_up) {
    char* host = cold_window(kMemory, per_turn * frames.bytes) - frames.bytes;
    scramble(block.data(), transfer.shape);
    const double cpu_before = process_cpu_ns();
    auto due = std::chrono::steady_clock::now();
    for (size_t frame = 0; frame < per_turn; ++frame) {
      host += frames.bytes;
      const double time = direction == GPUMEM_H2D ? movers[i].move(block.data(), host, stream)
                                                  : movers[i].move(host, block.data(), stream);
      if (!is_warm_up) times[i].push_back(time);
      std::this_thread::sleep_until(due += std::chrono::nanoseconds(1'000'000'000 / frames.hertz));
    }
    if (!is_warm_up)
      cpu[i].push_back((process_cpu_ns() - cpu_before) / static_cast<double>(per_turn));
    require(host_checksum(host, transfer.shape) == device_checksum(block.data(), transfer.shape),
            "a frame arrived wrong");
  });
  PacedFigures figures;
  for (size_t i = 0; i < 2; ++i) {
    figures.time.push_back({movers[i].name, median(times[i])});
    figures.cpu.push_back({movers[i].name, median(cpu[i])});
  }
  return figures;
}

enum class Beside { kPinnedDownload, kStagedDownload, kFullDevice };

// The large download is gpumem's for both contenders.
Figures small_download(size_t bytes, Beside beside) {
  constexpr size_t kLarge = 256 * MiB;
  const Stream& stream = thread_stream(0);
  const Stream& other = thread_stream(1);
  const Block small(bytes, stream);
  const Block large(kLarge, other);
  const bool is_staged = beside == Beside::kStagedDownload;
  std::vector<char> host(bytes);
  const auto contender = [&](const Mover& mover) {
    const auto round = [&, mover] {
      scramble(small.data(), {bytes});
      char* const sink =
          cold_window(is_staged ? HostMemory::kPageable : HostMemory::kPinned, kLarge);
      std::atomic<bool> has_started{false};
      auto in_the_way = std::async(std::launch::async, [&] {
        check(cudaSetDevice(0));
        has_started = true;
        if (beside == Beside::kFullDevice) {
          fill_the_device(5'000'000, other);
          return other.wait();
        }
        check(gpumem_d2h(sink, large.data(), kLarge, other));
      });
      while (!has_started) {
      }
      for (const double end = now_ns() + 500 * kMicrosecond; now_ns() < end;) {
      }
      const double time = mover.move(host.data(), small.data(), stream);
      in_the_way.get();
      require(host_checksum(host.data(), {bytes}) == device_checksum(small.data(), {bytes}),
              "a small download arrived wrong");
      return time;
    };
    return Contender{mover.name, round};
  };
  const Transfer transfer{GPUMEM_D2H, {bytes}};
  return interleave({contender(gpumem_copy(transfer, HostMemory::kPageable)),
                     contender(cuda_copy(transfer, HostMemory::kPageable))},
                    200 * kMillisecond);
}

}  // namespace

void add_paced_rows(Rows& rows) {
  constexpr Frames kFrames[] = {
      {256 * KiB, 4000, 0.9, 0.9}, {MiB, 1000, 2, 1.5}, {6 * MiB, 100, 3, 2}, {24 * MiB, 30, 4, 3}};
  for (const Frames& frames : kFrames) {
    for (const gpumem_direction_t direction : {GPUMEM_H2D, GPUMEM_D2H}) {
      const bool is_up = direction == GPUMEM_H2D;
      const std::string name = (is_up ? "paced/up/" : "paced/down/") + size_name(frames.bytes) +
                               "-" + std::to_string(frames.hertz) + "Hz";
      const auto figures = shared([=] { return at_a_pace(frames, direction); });
      rows.push_back({name, speed_up(is_up ? frames.speed_up_up : frames.speed_up_down),
                      [=] { return figures().time; }});
      rows.push_back({name + "/cpu", ceiling(3), [=] { return figures().cpu; }});
    }
  }
  const std::pair<const char*, Beside> kCases[] = {{"pinned", Beside::kPinnedDownload},
                                                   {"staged", Beside::kStagedDownload},
                                                   {"kernel", Beside::kFullDevice}};
  for (const std::pair<const char*, Beside>& each : kCases) {
    for (const size_t bytes : {size_t{64}, 48 * KiB}) {
      rows.push_back({std::string("beside/") + each.first + "/" + size_name(bytes),
                      speed_up(each.second == Beside::kFullDevice ? 0.9 : 25),
                      [=] { return small_download(bytes, each.second); }});
    }
  }
}

}  // namespace bench
