#include "support/device.hpp"

#include <array>
#include <fstream>
#include <thread>

#include "harness/units.hpp"
#include "support/library.hpp"

namespace bench {
namespace {

std::string cuda_version(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace

Stream::~Stream() {
  for (const Library& library : libraries()) library.api->gpumem_stream_detach(handle_);
  cudaStreamDestroy(handle_);
}

const Stream& thread_stream(size_t thread) {
  // Never destroyed: CUDA may not be called after main.
  static const auto* streams = new std::array<Stream, kThreads>;
  return streams->at(thread);
}

Block::Block(size_t bytes, cudaStream_t stream, gpumem_kind_t kind, size_t max_bytes)
    : stream_(stream) {
  gpumem_request_t request{};
  request.struct_size = sizeof request;
  request.bytes = bytes;
  request.stream = stream;
  request.kind = kind;
  request.max_bytes = max_bytes;
  check(gpumem_malloc_ex(&ptr_, &request));
}

gpumem_stats_t device_stats() { return tested_library().device_stats(); }

size_t free_device_bytes() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes));
  return free_bytes;
}

void start_afresh() {
  for (const Library& library : libraries()) {
    library.check(library.api->gpumem_trim(0, 0));
    library.check(library.api->gpumem_reset_peaks(0));
  }
}

void need_device_memory(size_t bytes) {
  if (bytes < GiB || bytes <= free_device_bytes()) return;
  start_afresh();
  if (bytes > free_device_bytes()) {
    throw NotRun("needs " + size_name(round_up(bytes, GiB)) + " of device memory");
  }
}

std::string system_fact(const std::string& path, const std::string& key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.compare(0, key.size(), key) != 0) continue;
    const size_t start = line.find_first_not_of(" \t:", key.size());
    if (start != std::string::npos) return line.substr(start);
  }
  return "unknown";
}

Facts open_device() {
  if (const cudaError_t error = cudaSetDevice(0); error != cudaSuccess) {
    throw std::runtime_error(std::string("no usable GPU: ") + cudaGetErrorString(error));
  }
  gpumem_device_properties_t device{};
  device.struct_size = sizeof device;
  check(gpumem_get_device_properties(&device, 0));
  require(std::string(device.backend) == "cuda", "needs gpumem's cuda back end");
  init_libraries();
  Facts facts{
      {"gpu", device.name},
      {"gpu_memory", std::to_string(device.total_bytes / MiB) + " MiB"},
      {"driver", system_fact("/proc/driver/nvidia/version", "NVRM version")},
      {"driver_cuda", cuda_version(device.driver_version)},
      {"runtime_cuda", cuda_version(CUDART_VERSION)},
      {"cpu", system_fact("/proc/cpuinfo", "model name")},
      {"cpu_cores", std::to_string(std::thread::hardware_concurrency())},
      {"cpu_cache", system_fact("/proc/cpuinfo", "cache size")},
      {"host_memory", system_fact("/proc/meminfo", "MemTotal")},
      {"huge_pages", system_fact("/sys/kernel/mm/transparent_hugepage/enabled", "")},
      {"kernel", system_fact("/proc/sys/kernel/osrelease", "")},
  };
  for (const Library& library : libraries()) {
    facts.emplace_back(library.name, std::to_string(library.api->gpumem_version()));
  }
  return facts;
}

}  // namespace bench
