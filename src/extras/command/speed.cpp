// gpumem speed: a few seconds of allocations and copies, through gpumem and through CUDA alone.
#include <cuda.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <vector>

#include "extras/command/commands.hpp"
#include "extras/command/words.hpp"
#include "gpumem/transfer.h"
#include "os/library.hpp"

namespace gpumem::command {
namespace {

using internal::KiB;
using internal::MiB;
using Work = std::function<void()>;

// Copies move through this much host memory, so that they seldom find it in a cache.
constexpr size_t kHostBytes = 256 * MiB;
constexpr size_t kDeviceBytes = 64 * MiB;

struct Row {
  std::string name;
  size_t bytes;  // zero where a time says more than a rate
  Work with_gpumem;
  Work with_cuda;
};

// The command starts without a driver, so it looks up each function at its first call.
template <class Function>
auto from_driver(const char* symbol) {
  const auto function = internal::SharedLibrary(internal::kCudaDriverName).find<Function>(symbol);
  if (!function) throw std::runtime_error(std::string("the driver lacks ") + symbol);
  return [=](auto... arguments) {
    if (const CUresult error = function(arguments...))
      throw std::runtime_error(symbol + (" failed with error " + std::to_string(error)));
  };
}

void copy_with_cuda(void* dst, const void* src, size_t bytes, gpumem_stream_t stream) {
  static const auto copy = from_driver<decltype(&cuMemcpyAsync)>("cuMemcpyAsync");
  copy(internal::address_of(dst), internal::address_of(src), bytes, stream);
}

void wait_with_cuda(gpumem_stream_t stream) {
  static const auto wait = from_driver<decltype(&cuStreamSynchronize)>("cuStreamSynchronize");
  wait(stream);
}

void allocate_and_free_with_cuda(size_t bytes, bool is_plain, gpumem_stream_t stream) {
  static const auto allocate = from_driver<decltype(&cuMemAlloc)>("cuMemAlloc_v2");
  static const auto release = from_driver<decltype(&cuMemFree)>("cuMemFree_v2");
  static const auto allocate_async = from_driver<decltype(&cuMemAllocAsync)>("cuMemAllocAsync");
  static const auto release_async = from_driver<decltype(&cuMemFreeAsync)>("cuMemFreeAsync");
  CUdeviceptr block = 0;
  is_plain ? allocate(&block, bytes) : allocate_async(&block, bytes, stream);
  is_plain ? release(block) : release_async(block, stream);
}

double ns_per_call(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  std::chrono::duration<double, std::nano> elapsed{};
  size_t calls = 0;
  while (elapsed < std::chrono::milliseconds(20)) {
    for (const size_t target = calls + calls / 4 + 1; calls < target; ++calls) work();
    elapsed = Clock::now() - start;
  }
  return elapsed.count() / static_cast<double>(calls);
}

// The medians of rounds in which the contenders take turns, after one to warm up.
std::vector<double> measure(const std::vector<Work>& contenders) {
  constexpr size_t kRounds = 5;
  std::vector<std::vector<double>> samples(contenders.size());
  for (size_t round = 0; round <= kRounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) samples[i].push_back(ns_per_call(contenders[i]));
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::sort(times.begin() + 1, times.end());
    medians.push_back(times[1 + kRounds / 2]);
  }
  return medians;
}

class Trial {
 public:
  Trial() : host_(kHostBytes / sizeof(uint32_t)) {
    std::iota(host_.begin(), host_.end(), 0);
    check(gpumem_stream_create(&stream_, nullptr));
    check(gpumem_malloc(&device_, kDeviceBytes, stream_));
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    gpumem_free(device_, stream_);
    gpumem_stream_destroy(stream_);
  }

  std::vector<Row> rows() {
    return {allocation(4 * KiB, false),     allocation(16 * MiB, false),
            allocation(4 * KiB, true),      copy(MiB, GPUMEM_H2D),
            copy(kDeviceBytes, GPUMEM_H2D), copy(MiB, GPUMEM_D2H),
            copy(kDeviceBytes, GPUMEM_D2H), batch(1000, 256)};
  }

  void verify_round_trip() {
    std::vector<char> back(kDeviceBytes);
    check(gpumem_h2d(device_, host_.data(), back.size(), stream_));
    check(gpumem_d2h(back.data(), device_, back.size(), stream_));
    if (std::memcmp(back.data(), host_.data(), back.size()) != 0) {
      throw std::runtime_error("data came back from the device changed");
    }
  }

 private:
  char* next_host_range(size_t bytes) {
    if (offset_ + bytes > kHostBytes) offset_ = 0;
    offset_ += bytes;
    return reinterpret_cast<char*>(host_.data()) + offset_ - bytes;
  }

  Row allocation(size_t bytes, bool is_plain) {
    return {size_text(bytes) +
                (is_plain ? " block, against cudaMalloc" : " block, against cudaMallocAsync"),
            0,
            [=] {
              void* block = nullptr;
              check(gpumem_malloc(&block, bytes, stream_));
              check(gpumem_free(block, stream_));
            },
            [=] { allocate_and_free_with_cuda(bytes, is_plain, stream_); }};
  }

  Row copy(size_t bytes, gpumem_direction_t direction) {
    const bool is_upload = direction == GPUMEM_H2D;
    return {size_text(bytes) + (is_upload ? " pageable upload" : " pageable download"), bytes,
            [=] {
              char* const host = next_host_range(bytes);
              check(is_upload ? gpumem_h2d(device_, host, bytes, stream_)
                              : gpumem_d2h(host, device_, bytes, stream_));
            },
            [=] {
              void* const host = next_host_range(bytes);
              copy_with_cuda(is_upload ? device_ : host, is_upload ? host : device_, bytes,
                             stream_);
              wait_with_cuda(stream_);
            }};
  }

  Row batch(size_t count, size_t bytes) {
    std::vector<gpumem_copy_t> copies(count);
    for (size_t i = 0; i < count; ++i) {
      copies[i] = {static_cast<char*>(device_) + 2 * i * bytes, next_host_range(2 * bytes), bytes};
    }
    return {count_text(count) + " uploads of " + size_text(bytes), 0,
            [=] { check(gpumem_copy_batch(copies.data(), count, GPUMEM_H2D, stream_)); },
            [=] {
              for (const gpumem_copy_t& one : copies)
                copy_with_cuda(one.dst, one.src, bytes, stream_);
              wait_with_cuda(stream_);
            }};
  }

  std::vector<uint32_t> host_;
  size_t offset_ = 0;
  gpumem_stream_t stream_ = nullptr;
  void* device_ = nullptr;
};

void print_figures(const Row& row, const std::vector<double>& times) {
  for (const double ns : times) {
    std::cout << std::setw(12)
              << (row.bytes ? decimal_text(static_cast<double>(row.bytes) / ns, " GB/s")
                            : time_text(ns));
  }
  if (times.size() > 1) std::cout << std::setw(10) << decimal_text(times[1] / times[0], "x");
  std::cout << std::endl;
}

}  // namespace

int speed(int device) {
  check(gpumem_set_setting("trace", nullptr));
  gpumem_device_properties_t properties{};
  properties.struct_size = sizeof properties;
  check(gpumem_get_device_properties(&properties, device));
  check(gpumem_set_device(device));
  const bool has_cuda = properties.driver_version != 0;
  std::cout << properties.name << (has_cuda ? "" : ": no GPU, so nothing to compare with") << "\n\n"
            << std::setw(58) << "gpumem" << (has_cuda ? "  CUDA alone  speed-up" : "") << std::endl;

  Trial trial;
  const std::vector<Row> rows = trial.rows();
  trial.verify_round_trip();
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    std::cout << '[' << i + 1 << '/' << rows.size() << "] " << std::left << std::setw(40)
              << row.name << std::right << std::flush;
    std::vector<Work> contenders{row.with_gpumem};
    if (has_cuda) contenders.push_back(row.with_cuda);
    print_figures(row, measure(contenders));
  }
  return 0;
}

}  // namespace gpumem::command
