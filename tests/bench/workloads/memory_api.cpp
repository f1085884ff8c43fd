#include "workloads/memory_api.hpp"

#include "support/device.hpp"
#include "workloads/kernels.hpp"

namespace bench {

// Blocking CUDA gets these copies too: cudaMemcpy would only add waits, on another stream.
MemoryApi cuda_api(const std::string& name, std::shared_ptr<Allocator> allocator) {
  return {name,
          std::move(allocator),
          [](void* dst, const void* src, size_t bytes, cudaStream_t stream) {
            check(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyHostToDevice, stream));
          },
          [](void* dst, const void* src, size_t bytes, cudaStream_t stream) {
            check(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyDeviceToHost, stream));
            check(cudaStreamSynchronize(stream));
          },
          [](void* dst, size_t bytes, cudaStream_t stream) {
            check(cudaMemsetAsync(dst, 0, bytes, stream));
          },
          [] {
            size_t free_bytes = 0;
            size_t total_bytes = 0;
            check(cudaMemGetInfo(&free_bytes, &total_bytes));
          }};
}

MemoryApi gpumem_api(const Library& library, std::shared_ptr<Allocator> allocator) {
  return {library.name,
          std::move(allocator),
          [&library](void* dst, const void* src, size_t bytes, cudaStream_t stream) {
            library.check(library.api->gpumem_h2d_async(dst, src, bytes, stream));
          },
          [&library](void* dst, const void* src, size_t bytes, cudaStream_t stream) {
            library.check(library.api->gpumem_d2h(dst, src, bytes, stream));
          },
          [&library](void* dst, size_t bytes, cudaStream_t stream) {
            library.check(library.api->gpumem_memset_async(dst, 0, bytes, stream));
          },
          [&library] {
            size_t free_bytes = 0;
            size_t total_bytes = 0;
            library.check(library.api->gpumem_mem_get_info(&free_bytes, &total_bytes));
            library.device_stats();
          }};
}

std::vector<MemoryApi> all_apis(Rivals rivals, const std::function<Limit(size_t)>& limit_of) {
  if (rivals == Rivals::kEarlierRelease && libraries().size() == 1) {
    throw NotRun("needs --baseline");
  }
  start_afresh();
  std::vector<MemoryApi> apis;
  const auto next_limit = [&] { return limit_of ? limit_of(apis.size()) : Limit{}; };
  const auto add = [&](const Library& library) {
    apis.push_back(
        gpumem_api(library, make_gpumem_allocator(library, Calls::kPlain, next_limit())));
  };
  add(tested_library());
  if (rivals == Rivals::kEarlierRelease) {
    add(libraries().back());
    return apis;
  }
  // cudaMalloc has no limit to set.
  if (!limit_of) apis.push_back(cuda_api(kBlocking, make_blocking_allocator()));
  apis.push_back(cuda_api(kKeepAll, make_keep_all_allocator(next_limit())));
  return apis;
}

Figure summarise(const MemoryApi& api, const Samples& samples) {
  return {api.name, median(samples), percentile(samples, 0.99), api.allocator->reserved_per_live(),
          samples.size()};
}

Figures compare(const std::vector<MemoryApi>& apis, Length length,
                const std::function<Samples(size_t)>& turn) {
  std::vector<Samples> samples(apis.size());
  take_turns(apis.size(), length, [&](size_t i, bool is_warm_up) {
    try {
      const Samples more = turn(i);
      verify_relays();
      if (!is_warm_up) samples[i].insert(samples[i].end(), more.begin(), more.end());
    } catch (const std::exception& error) {
      throw std::runtime_error(apis[i].name + ": " + error.what());
    }
  });
  Figures figures;
  for (size_t i = 0; i < apis.size(); ++i) figures.push_back(summarise(apis[i], samples[i]));
  return figures;
}

}  // namespace bench
