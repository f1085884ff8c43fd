// What gpumem keeps once its work is done.
#include <ctime>
#include <thread>

#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/transfer.hpp"

namespace bench {
namespace {

// Starts every worker and fills every staging slot that gpumem is willing to have.
void copy_from_all_threads() {
  for (gpumem_direction_t direction : {GPUMEM_H2D, GPUMEM_D2H}) {
    const Transfer transfer{direction, {96 * MiB}, Pace::kEightThreads};
    compare(transfer, {gpumem_copy(transfer, HostMemory::kPageable)}, 0);
  }
}

Figures staging() {
  copy_from_all_threads();
  return {{"gpumem", device_stats().staging_bytes}, {"allowed", 64 * MiB}};
}

// CPU time of the whole process per second of rest. The driver's own threads wake now and then,
// so "none" is taken as half a percent of one core.
Figures idle_cpu() {
  using namespace std::chrono_literals;
  copy_from_all_threads();
  std::this_thread::sleep_for(50ms);
  const double before = process_cpu_ns();
  const double rest = time_ns([] { std::this_thread::sleep_for(500ms); });
  return {{"CPU per second", (process_cpu_ns() - before) / rest * 1e9},
          {"allowed", 5 * kMillisecond}};
}

}  // namespace

void add_footprint_rows(Rows& rows) {
  rows.push_back({"footprint/staging", ceiling(1), staging, Unit::kBytes});
  rows.push_back({"footprint/idle-cpu", ceiling(1), idle_cpu});
}

}  // namespace bench
