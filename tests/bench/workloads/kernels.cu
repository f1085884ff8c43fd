#include <algorithm>

#include "support/device.hpp"
#include "workloads/kernels.hpp"

namespace bench {
namespace {

constexpr unsigned kBlockThreads = 256;

__device__ int saw_wrong_word = 0;

__device__ uint64_t device_time_ns() {
  uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
  return time;
}

__global__ void relay_kernel(Relay relay) {
  const uint32_t start = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t stride = gridDim.x * blockDim.x;
  for (const Ramp& ramp : relay.writes) {
    for (uint32_t i = start; i < ramp.words; i += stride) ramp.data[i] = ramp.at(i);
  }
  if (relay.idle_ns != 0) {
    for (const uint64_t end = device_time_ns() + relay.idle_ns; device_time_ns() < end;) {
    }
  }
  for (const Ramp& ramp : relay.reads) {
    for (uint32_t i = start; i < ramp.words; i += stride) {
      if (ramp.data[i] != ramp.at(i)) saw_wrong_word = 1;
    }
  }
}

__global__ void idle_kernel(uint32_t duration_ns) {
  for (const uint64_t end = device_time_ns() + duration_ns; device_time_ns() < end;) {
  }
}

__global__ void blend_kernel(Blend blend) {
  const size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= blend.words) return;
  const uint32_t result = blend.result(index);
  for (uint32_t k = 0; k < blend.output_count; ++k) blend.outputs[k][index] = result + k;
}

}  // namespace

void launch(const Relay& relay, cudaStream_t stream) {
  uint32_t longest = 0;
  for (const Ramp& ramp : relay.reads) longest = std::max(longest, ramp.words);
  for (const Ramp& ramp : relay.writes) longest = std::max(longest, ramp.words);
  relay_kernel<<<longest / (4 * kBlockThreads) + 1, kBlockThreads, 0, stream>>>(relay);
  check(cudaGetLastError());
}

void fill_the_device(uint32_t duration_ns, cudaStream_t stream) {
  int multiprocessors = 0;
  int blocks_on_each = 0;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_on_each, idle_kernel, kBlockThreads,
                                                      0));
  const auto blocks = static_cast<unsigned>(multiprocessors * blocks_on_each);
  idle_kernel<<<blocks, kBlockThreads, 0, stream>>>(duration_ns);
  check(cudaGetLastError());
}

void verify_relays() {
  int saw_wrong = 0;
  check(cudaDeviceSynchronize());
  check(cudaMemcpyFromSymbol(&saw_wrong, saw_wrong_word, sizeof saw_wrong));
  if (saw_wrong == 0) return;
  saw_wrong = 0;
  check(cudaMemcpyToSymbol(saw_wrong_word, &saw_wrong, sizeof saw_wrong));
  throw std::runtime_error("a kernel read wrong data");
}

void launch(const Blend& blend, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(blend.words / kBlockThreads + 1);
  blend_kernel<<<blocks, kBlockThreads, 0, stream>>>(blend);
  check(cudaGetLastError());
}

}  // namespace bench
