// Four streams each allocate, launch a long kernel and free. An allocator that hands one stream's
// block to the next must make that stream wait, and the kernels then run one after another.
#include "harness/timing.hpp"
#include "peers/allocators.hpp"
#include "rows/rows.hpp"
#include "support/device.hpp"
#include "workloads/kernels.hpp"

namespace bench {
namespace {

constexpr const char* kAlone = "one kernel alone";

double launch_on_streams(Allocator& allocator, uint32_t streams) {
  constexpr uint32_t kKernelNs = 2'000'000;
  const double elapsed = time_ns([&] {
    for (uint32_t i = 0; i < streams; ++i) {
      void* block = allocator.allocate(MiB, thread_stream(i));
      const Ramp mark{static_cast<uint32_t*>(block), 256, i << 16};
      launch(Relay{{mark}, {mark}, kKernelNs}, thread_stream(i));
      allocator.release(block, MiB, thread_stream(i));
    }
    for (uint32_t i = 0; i < streams; ++i) thread_stream(i).wait();
  });
  verify_relays();
  return elapsed;
}

Figures overlap() {
  const std::vector<NamedAllocator> allocators = with_peers();
  std::vector<Contender> contenders;
  for (const NamedAllocator& entry : allocators) {
    contenders.push_back({entry.name, nullptr});
    if (entry.allocator) {
      contenders.back().round = [&] { return launch_on_streams(*entry.allocator, 4); };
    }
  }
  const auto keep_all = make_keep_all_allocator();
  contenders.push_back({kAlone, [&] { return launch_on_streams(*keep_all, 1); }});
  return interleave(contenders, 300 * kMillisecond);
}

}  // namespace

void add_overlap_rows(Rows& rows) {
  rows.push_back({"overlap/four-streams", ceiling(1.25, {kAlone}), overlap});
}

}  // namespace bench
