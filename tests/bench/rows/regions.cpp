// Regions on their way to the host and back, and the memory of a captured graph.
#include <gpumem/residency.h>

#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/region.hpp"
#include "support/verify.hpp"
#include "workloads/kernels.hpp"

namespace bench {
namespace {

constexpr const char* kPlainCopy = "pinned link";
constexpr const char* kManaged = "managed";
constexpr const char* kFaults = "managed, on faults";
constexpr const char* kPrefetched = "managed, prefetched";
constexpr double kMoveBudget = 150 * kMillisecond;

// A region of equal blocks, whose contents are checked at the end.
class FullRegion {
 public:
  FullRegion(size_t bytes, size_t block_bytes) : block_bytes_(block_bytes) {
    const Lease lease(region_, stream_);
    for (size_t left = bytes / block_bytes; left > 0; --left) {
      char* const block = region_.allocate(block_bytes, stream_);
      scramble(block, {block_bytes});
      checksums_.emplace_back(block, device_checksum(block, {block_bytes}));
    }
  }

  // Each of these first undoes the other, untimed.
  double time_out() {
    bring_back([](char*) {});
    return time_ns([&] { check(gpumem_region_evict(region_)); });
  }
  template <class Use>
  double time_back(Use use) {
    check(gpumem_region_evict(region_));
    return time_ns([&] { bring_back(use); });
  }

  void verify() {
    const Lease lease(region_, stream_, true);
    stream_.wait();
    for (const auto& [block, checksum] : checksums_)
      require(device_checksum(block, {block_bytes_}) == checksum, "a region lost its contents");
  }

 private:
  template <class Use>
  void bring_back(Use use) {
    const Lease lease(region_, stream_);
    use(checksums_.front().first);
    stream_.wait();
  }

  const Stream& stream_ = thread_stream();
  const size_t block_bytes_;
  Region region_;
  std::vector<std::pair<char*, uint64_t>> checksums_;
};

Figures against_the_link(cudaMemcpyKind way, size_t bytes, size_t block_bytes) {
  start_afresh();
  const Stream& stream = thread_stream();
  FullRegion region(bytes, block_bytes);
  const Block device(bytes, stream);
  const Block pinned(bytes, stream, GPUMEM_KIND_PINNED);
  const bool is_out = way == cudaMemcpyDeviceToHost;
  const auto with_gpumem = [&] {
    return is_out ? region.time_out() : region.time_back([](char*) {});
  };
  const auto with_a_copy = [&] {
    return time_ns([&] {
      check(cudaMemcpyAsync((is_out ? pinned : device).data(), (is_out ? device : pinned).data(),
                            bytes, way, stream));
      stream.wait();
    });
  };
  Figures figures = interleave({{"gpumem", with_gpumem}, {kPlainCopy, with_a_copy}}, kMoveBudget);
  region.verify();
  return figures;
}

// On its way back, each is also read once by a kernel.
Figures against_managed(bool is_out) {
  constexpr size_t kBytes = 192 * MiB;
  start_afresh();
  const Stream& stream = thread_stream();
  FullRegion region(kBytes, kBytes);
  void* raw = nullptr;
  check(cudaMallocManaged(&raw, kBytes));
  const std::unique_ptr<char, decltype(&cudaFree)> managed(static_cast<char*>(raw), cudaFree);
  const auto use = [&](char* data) {
    stream.wait();
    device_checksum(data, {kBytes});
  };
  const auto move_to = [&](int device) {
    check(gpumem_prefetch_async(managed.get(), kBytes, device, stream));
    stream.wait();
  };
  scramble(managed.get(), {kBytes});
  const auto managed_out = [&] {
    move_to(0);
    scramble(managed.get(), {kBytes});
    return time_ns([&] { move_to(GPUMEM_HOST); });
  };
  const auto managed_back = [&](bool is_prefetched) {
    move_to(GPUMEM_HOST);
    return time_ns([&] {
      if (is_prefetched) move_to(0);
      use(managed.get());
    });
  };
  Figures figures =
      is_out ? interleave({{"gpumem", [&] { return region.time_out(); }}, {kManaged, managed_out}},
                          kMoveBudget)
             : interleave({{"gpumem", [&] { return region.time_back(use); }},
                           {kFaults, [&] { return managed_back(false); }},
                           {kPrefetched, [&] { return managed_back(true); }}},
                          kMoveBudget);
  region.verify();
  return figures;
}

Figures acquire_and_release() {
  const Stream& stream = thread_stream();
  const Region region;
  const auto pair = [&] { const Lease lease(region, stream); };
  {
    const Lease lease(region, stream);
    region.allocate(4 * MiB, stream);
  }
  Figures figures = interleave({{"gpumem", [&] { return ns_per_call(4 * kMillisecond, pair); }}},
                               100 * kMillisecond);
  figures.push_back({"target", 2000});
  return figures;
}

// Each link is written, and then checks the one before it, which is freed.
Figures captured_chain() {
  constexpr uint32_t kLinkBytes = 64 * MiB;
  start_afresh();
  const Stream stream;
  launch(Relay{}, stream);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  Ramp last;
  for (uint32_t link = 0; link < 100; ++link) {
    void* ptr = nullptr;
    check(gpumem_malloc(&ptr, kLinkBytes, stream));
    const Ramp next{static_cast<uint32_t*>(ptr), kLinkBytes / 4, link << 24};
    launch(Relay{{last}, {next}}, stream);
    check(gpumem_free(std::exchange(last, next).data, stream));
  }
  check(gpumem_free(last.data, stream));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph));
  for (int replay = 0; replay < 2; ++replay) check(cudaGraphLaunch(executable, stream));
  verify_relays();
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  return {{"peak reserved", device_stats().peak_reserved_bytes}, {"target", 256 * MiB}};
}

// Each capture allocates and frees 4 KiB, and its graph stays.
Figures among_live_graphs() {
  constexpr size_t kGraphs = 16'000;
  constexpr size_t kSamples = 200;
  start_afresh();
  const Stream stream;
  std::vector<std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)>> graphs;
  std::vector<double> times;
  while (graphs.size() < kGraphs) {
    void* ptr = nullptr;
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    times.push_back(time_ns([&] { check(gpumem_malloc(&ptr, 4 * KiB, stream)); }));
    check(gpumem_free(ptr, stream));
    check(cudaStreamEndCapture(stream, &graph));
    graphs.emplace_back(graph, cudaGraphDestroy);
  }
  return {{"gpumem", median({times.end() - kSamples, times.end()})},
          {"among the first 200", median({times.begin(), times.begin() + kSamples})}};
}

}  // namespace

void add_region_rows(Rows& rows) {
  constexpr std::pair<size_t, size_t> kShapes[] = {
      {64 * MiB, 64 * MiB}, {64 * MiB, 128 * KiB}, {192 * MiB, 192 * MiB}, {GiB, 4 * MiB}};
  for (const cudaMemcpyKind way : {cudaMemcpyDeviceToHost, cudaMemcpyHostToDevice}) {
    for (const std::pair<size_t, size_t>& shape : kShapes) {
      std::string name = way == cudaMemcpyDeviceToHost ? "region/out/" : "region/back/";
      name += size_name(shape.first);
      if (shape.second < shape.first) name += "-of-" + size_name(shape.second);
      rows.push_back({name, speed_up(0.8),
                      [=] { return against_the_link(way, shape.first, shape.second); },
                      Unit::kNanoseconds, shape.first});
    }
  }
  const auto back = shared([] { return against_managed(false); });
  rows.push_back({"region/managed/out", speed_up(2.5), [] { return against_managed(true); }});
  rows.push_back({"region/managed/faults", speed_up(3, {kFaults}), back});
  rows.push_back({"region/managed/prefetch", speed_up(0.9, {kPrefetched}), back});
  rows.push_back({"region/acquire-release", ceiling(1), acquire_and_release});
  rows.push_back({"graph/among-16000", ceiling(2), among_live_graphs});
  rows.push_back({"graph/chain", ceiling(1), captured_chain, Unit::kBytes});
}

}  // namespace bench
