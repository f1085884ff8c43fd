// Flat and pitched copies between the host and the device, each with its wait.
#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/transfer.hpp"

namespace bench {
namespace {

constexpr const char* kLink = "pinned link";
constexpr double kHeadlineBudget = 250 * kMillisecond;

Row transfer_row(const std::string& name, const Target& target, const Transfer& transfer,
                 const std::vector<Mover>& movers, double budget_ns) {
  return {name, target, [=] { return compare(transfer, movers, budget_ns); }, Unit::kNanoseconds,
          transfer.shape.bytes() * transfer.threads()};
}

void add_pageable(Rows& rows, gpumem_direction_t direction, size_t bytes, const Target& target) {
  constexpr HostMemory kMemory = HostMemory::kPageable;
  const Transfer transfer{direction, {bytes}};
  Mover link = cuda_copy(transfer, HostMemory::kPinned);
  link.name = kLink;
  rows.push_back(transfer_row(
      "copy/" + route_name(kMemory, direction) + "/" + size_name(bytes), target, transfer,
      {gpumem_copy(transfer, kMemory), cuda_copy(transfer, kMemory), link}, kHeadlineBudget));
}

// A 3840 x 2160 RGBA image whose rows are padded on both sides of the link.
void add_image(Rows& rows) {
  constexpr size_t kWidth = size_t{3840} * 4;
  constexpr size_t kHeight = 2160;
  constexpr size_t kPitch = kWidth + 512;
  const auto with_gpumem = [](char* dst, const char* src, const Stream& stream) {
    gpumem_pitched_copy_t copy{};
    copy.struct_size = sizeof copy;
    copy.dst = dst;
    copy.src = src;
    copy.dst_pitch = copy.src_pitch = kPitch;
    copy.width_bytes = kWidth;
    copy.height = kHeight;
    return time_ns([&] { check(gpumem_copy_pitched(&copy, GPUMEM_H2D, stream)); });
  };
  const auto with_cuda = [](char* dst, const char* src, const Stream& stream) {
    return time_ns([&] {
      check(cudaMemcpy2DAsync(dst, kPitch, src, kPitch, kWidth, kHeight, cudaMemcpyHostToDevice,
                              stream));
      stream.wait();
    });
  };
  rows.push_back(transfer_row("copy/pageable/up/4K-image", speed_up(3),
                              {GPUMEM_H2D, {kWidth, kHeight, kPitch}},
                              {{"gpumem", HostMemory::kPageable, with_gpumem},
                               {"cudaMemcpy2DAsync", HostMemory::kPageable, with_cuda}},
                              kHeadlineBudget));
}

struct Sweep {
  const char* name;
  Pace pace;
  double least_speed_up;
  double slack_ns;
  double budget_ns;
  size_t slow_above;
};

void add_sweep(Rows& rows, const Sweep& sweep, HostMemory memory, gpumem_direction_t direction) {
  // Closest together where a library changes its method.
  for (size_t bytes : {size_t{1}, size_t{256}, 4 * KiB, 16 * KiB, 64 * KiB, 128 * KiB, 256 * KiB,
                       512 * KiB, MiB, 2 * MiB, 4 * MiB, 16 * MiB, 64 * MiB, 512 * MiB, 5 * GiB}) {
    const Transfer transfer{direction, {bytes}, sweep.pace};
    rows.push_back(transfer_row(std::string("sweep/") + sweep.name + "/" +
                                    route_name(memory, direction) + "/" + size_name(bytes),
                                speed_up(sweep.least_speed_up, {}, sweep.slack_ns), transfer,
                                {gpumem_copy(transfer, memory), cuda_copy(transfer, memory)},
                                sweep.budget_ns));
    rows.back().slow = bytes > sweep.slow_above;
  }
}

}  // namespace

void add_copy_rows(Rows& rows) {
  constexpr std::pair<size_t, double> kShares[] = {
      {4 * MiB, 0.55}, {13 * MiB, 0.7}, {32 * MiB, 0.8}, {512 * MiB, 0.88}};
  for (const auto& [bytes, share] : kShares) {
    for (const gpumem_direction_t direction : {GPUMEM_H2D, GPUMEM_D2H})
      add_pageable(rows, direction, bytes, speed_up(share, {kLink}));
  }
  add_image(rows);

  for (const Sweep& sweep : {
           Sweep{"busy", Pace::kBackToBack, 0.95, 0.5 * kMicrosecond, 30 * kMillisecond, 5 * GiB},
           Sweep{"asleep", Pace::kAfterPause, 0.9, 1.5 * kMicrosecond, 130 * kMillisecond,
                 512 * MiB},
           Sweep{"threads", Pace::kEightThreads, 0.95, 10 * kMicrosecond, 70 * kMillisecond,
                 64 * MiB},
       }) {
    for (HostMemory memory : {HostMemory::kPageable, HostMemory::kPinned}) {
      add_sweep(rows, sweep, memory, GPUMEM_H2D);
      add_sweep(rows, sweep, memory, GPUMEM_D2H);
    }
  }
}

}  // namespace bench
