// All that differs between the contenders of a workload. Kernels and waits are not part of it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/timing.hpp"
#include "peers/allocators.hpp"
#include "workloads/workloads.hpp"

namespace bench {

struct MemoryApi {
  using Copy = std::function<void(void* dst, const void* src, size_t bytes, cudaStream_t stream)>;

  std::string name;
  std::shared_ptr<Allocator> allocator;
  Copy upload;    // Queued; the source has been read on return.
  Copy download;  // Complete on return.
  std::function<void(void* dst, size_t bytes, cudaStream_t stream)> zero;
  std::function<void()> poll_figures;
};

// `allocator`, with the copies of `library` or with CUDA's.
MemoryApi gpumem_api(const Library& library, std::shared_ptr<Allocator> allocator);
MemoryApi cuda_api(const std::string& name, std::shared_ptr<Allocator> allocator);

// gpumem and its rivals, after start_afresh(). If given, `limit_of(i)` caps the i-th of them.
std::vector<MemoryApi> all_apis(Rivals rivals, const std::function<Limit(size_t)>& limit_of = {});

// The times of one turn's frames, calls or launches.
using Samples = std::vector<double>;

Figure summarise(const MemoryApi& api, const Samples& samples);

// Lets each of `apis` play `turn(its index)` in turn, and verifies what the kernels read.
Figures compare(const std::vector<MemoryApi>& apis, Length length,
                const std::function<Samples(size_t)>& turn);

}  // namespace bench
