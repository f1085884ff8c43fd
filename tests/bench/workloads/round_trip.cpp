// Optics and solver: allocate, upload, run one kernel, download and free, all on the null stream.
#include <sys/mman.h>

#include <atomic>
#include <future>
#include <numeric>

#include "support/device.hpp"
#include "support/host_arena.hpp"
#include "workloads/kernels.hpp"
#include "workloads/memory_api.hpp"
#include "workloads/workloads.hpp"

namespace bench {
namespace {

// The arrays of a job, each given by its 32-bit words per element.
using Widths = std::vector<size_t>;

struct Job {
  size_t elements;
  Widths inputs;
  Widths outputs;

  size_t words(size_t width) const { return width * elements; }
  size_t bytes(size_t width) const { return words(width) * sizeof(uint32_t); }
  size_t bytes(const Widths& widths) const {
    return bytes(std::accumulate(widths.begin(), widths.end(), size_t{0}));
  }
};

// One address for each array: the inputs, then the outputs.
using Arrays = std::vector<uint32_t*>;

Arrays lay_out(const Job& job, void* inputs, void* outputs) {
  Arrays arrays;
  const auto append = [&](const Widths& widths, uint32_t* next) {
    for (size_t width : widths) arrays.push_back(std::exchange(next, next + job.words(width)));
  };
  append(job.inputs, static_cast<uint32_t*>(inputs));
  append(job.outputs, static_cast<uint32_t*>(outputs));
  return arrays;
}

// The kernel sees an array of width w as w planes of one word per element.
Blend blend_of(const Job& job, const Arrays& arrays, uint32_t seed) {
  Blend blend;
  blend.seed = seed;
  blend.words = job.elements;
  auto array = arrays.begin();
  for (size_t width : job.inputs) {
    for (size_t i = 0; i < width; ++i) blend.inputs[blend.input_count++] = *array + job.words(i);
    ++array;
  }
  for (size_t width : job.outputs) {
    for (size_t i = 0; i < width; ++i) blend.outputs[blend.output_count++] = *array + job.words(i);
    ++array;
  }
  return blend;
}

void run_on_device(const MemoryApi& api, const Job& job, const Arrays& host, uint32_t seed) {
  std::vector<size_t> sizes;
  for (const Widths* widths : {&job.inputs, &job.outputs}) {
    for (size_t width : *widths) sizes.push_back(job.bytes(width));
  }
  Arrays device;
  for (size_t bytes : sizes) {
    device.push_back(static_cast<uint32_t*>(api.allocator->allocate(bytes, nullptr)));
  }
  for (size_t i = 0; i < job.inputs.size(); ++i) api.upload(device[i], host[i], sizes[i], nullptr);
  launch(blend_of(job, device, seed), nullptr);
  for (size_t i = job.inputs.size(); i < sizes.size(); ++i) {
    api.download(host[i], device[i], sizes[i], nullptr);
  }
  for (size_t i = 0; i < sizes.size(); ++i) api.allocator->release(device[i], sizes[i], nullptr);
}

void verify_on_host(const Blend& blend) {
  std::atomic<uint32_t> any_wrong_bits{0};
  parallel_for(blend.words, 32 * KiB, [&](size_t begin, size_t end) {
    uint32_t wrong_bits = 0;
    for (size_t i = begin; i < end; ++i) {
      const uint32_t result = blend.result(i);
      for (uint32_t k = 0; k < blend.output_count; ++k) {
        wrong_bits |= blend.outputs[k][i] ^ (result + k);
      }
    }
    any_wrong_bits |= wrong_bits;
  });
  require(any_wrong_bits == 0, "the results are wrong");
}

// Times `job`, called as `policy` says, and verifies it.
double timed(const MemoryApi& api, const Job& job, const Arrays& host, std::launch policy) {
  static uint32_t seed = 0;  // So that an earlier run's results are wrong for this one.
  seed += 1000;
  const double elapsed =
      time_ns([&] { std::async(policy, [&] { run_on_device(api, job, host, seed); }).get(); });
  verify_on_host(blend_of(job, host, seed));
  return elapsed;
}

auto untouched_pages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED, "cannot map host memory");
  const auto unmap = [bytes](void* start) { munmap(start, bytes); };
  return std::unique_ptr<void, decltype(unmap)>(pages, unmap);
}

}  // namespace

// Called from Python: every call comes on a new thread and returns its results in new arrays.
Figures optics(Rivals rivals, size_t points) {
  Job job{points, Widths(13, 1), Widths(6, 2)};
  job.inputs.insert(job.inputs.end(), 6, 2);
  const std::vector<MemoryApi> apis = all_apis(rivals);
  return compare(apis, with_effort({7, 400 * kMillisecond}), [&](size_t i) {
    char* inputs = cold_window(HostMemory::kPageable, job.bytes(job.inputs));
    const auto outputs = untouched_pages(job.bytes(job.outputs));
    return Samples{timed(apis[i], job, lay_out(job, inputs, outputs.get()), std::launch::async)};
  });
}

Figures solver(Rivals rivals, size_t threads) {
  const Job job{threads, {21}, {4}};
  const size_t input_bytes = job.bytes(job.inputs);
  const size_t all_bytes = input_bytes + job.bytes(job.outputs);
  const std::vector<MemoryApi> apis = all_apis(rivals);
  need_device_memory(apis.size() * all_bytes);
  cold_window(HostMemory::kPageable, all_bytes);  // A host that is too small says so here.
  // Two releases lie close together, so it takes more rounds to tell them apart.
  const double rounds = rivals == Rivals::kEarlierRelease ? 11 : 3;
  return compare(apis, with_effort({rounds, 250 * kMillisecond}), [&](size_t i) {
    char* window = cold_window(HostMemory::kPageable, all_bytes);
    const Arrays host = lay_out(job, window, window + input_bytes);
    return Samples{timed(apis[i], job, host, std::launch::deferred)};
  });
}

}  // namespace bench
