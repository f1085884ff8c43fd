// Stand-ins for the workloads' kernels. They do little but prove that their data is right.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace bench {

// Words on the device that count up from `first` in steps of `step`.
struct Ramp {
  uint32_t* data = nullptr;
  uint32_t words = 0;
  uint32_t first = 0;
  uint32_t step = 1;

  __host__ __device__ uint32_t at(uint32_t index) const { return first + index * step; }
  Ramp part(uint32_t offset, uint32_t count) const {
    return {data + offset, count, at(offset), step};
  }
};

// Writes some ramps, idles, and last of all checks others: a block that is reused early shows.
struct Relay {
  Ramp reads[4] = {};
  Ramp writes[2] = {};
  uint32_t idle_ns = 0;
};

void launch(const Relay& relay, cudaStream_t stream);

// Occupies every thread of every multiprocessor for that long.
void fill_the_device(uint32_t duration_ns, cudaStream_t stream);

// Waits for the device, and throws if any relay since the last call has read a wrong word.
void verify_relays();

// Makes each word of every output depend on the same word of every input.
struct Blend {
  const uint32_t* inputs[25] = {};
  uint32_t* outputs[12] = {};
  uint32_t input_count = 0;
  uint32_t output_count = 0;
  uint32_t seed = 0;
  size_t words = 0;

  // Output number `k` holds this plus `k`.
  __host__ __device__ uint32_t result(size_t index) const {
    uint32_t sum = seed;
    for (uint32_t k = 0; k < input_count; ++k) sum += inputs[k][index] * (2 * k + 1);
    return sum;
  }
};

void launch(const Blend& blend, cudaStream_t stream);

}  // namespace bench
