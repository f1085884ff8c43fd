// Whether a job on a new stream gets dearer as ended streams, each with a live block, pile up.
#include "harness/timing.hpp"
#include "memory/trial.hpp"
#include "rows/rows.hpp"

namespace bench {
namespace {

constexpr int kJobsPerBatch = 1000;
constexpr int kBatches = 10;

// The mean, since a sweep over all streams that comes only now and then must count too.
double ns_per_job(Trial& trial) {
  const double elapsed = time_ns([&] {
    for (int job = 0; job < kJobsPerBatch; ++job) {
      gpumem_stream_t stream = nullptr;
      check(gpumem_stream_create(&stream, nullptr));
      trial.allocate(300 * KiB, stream);
      check(gpumem_stream_destroy(stream));
    }
  });
  return elapsed / kJobsPerBatch;
}

Figures stream_scaling() {
  start_afresh();
  need_device_memory(2 * MiB * kJobsPerBatch * kBatches);  // Even if no two blocks share a page.
  Trial trial(make_gpumem_allocator(), &tested_library());
  std::vector<double> batches(kBatches);
  for (double& batch : batches) batch = ns_per_job(trial);
  return {{"tenth thousand", batches.back()}, {"first thousand", batches.front()}};
}

}  // namespace

void add_stream_scaling_rows(Rows& rows) {
  rows.push_back({"alloc/stream-scaling", ceiling(2), stream_scaling});
}

}  // namespace bench
