// Many pieces in one call, against a loop of copies and against the driver's own batch.
// Building the list of pieces is not timed for anybody.
#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/transfer.hpp"

namespace bench {
namespace {

Mover gpumem_batch(const Transfer& transfer, HostMemory memory) {
  return {"gpumem", memory,
          [transfer, copies = std::vector<gpumem_copy_t>(transfer.shape.count)](
              char* dst, const char* src, const Stream& stream) mutable {
            const Shape& shape = transfer.shape;
            for (size_t i = 0; i < shape.count; ++i) {
              copies[i] = {dst + i * shape.pitch, src + i * shape.pitch, shape.width};
            }
            return time_ns([&] {
              check(gpumem_copy_batch(copies.data(), shape.count, transfer.direction, stream));
            });
          }};
}

Mover cuda_loop(const Transfer& transfer, HostMemory memory) {
  const Shape shape = transfer.shape;
  const cudaMemcpyKind kind = cuda_kind(transfer.direction);
  return {"loop", memory, [=](char* dst, const char* src, const Stream& stream) {
            return time_ns([&] {
              for (size_t at = 0; at < shape.span(); at += shape.pitch) {
                check(cudaMemcpyAsync(dst + at, src + at, shape.width, kind, stream));
              }
              stream.wait();
            });
          }};
}

#if CUDART_VERSION >= 13000
class CudaBatch {
 public:
  CudaBatch(Shape shape, cudaMemcpySrcAccessOrder order)
      : shape_(shape), dsts_(shape.count), srcs_(shape.count), sizes_(shape.count, shape.width) {
    attributes_.srcAccessOrder = order;
  }

  double operator()(char* dst, const char* src, const Stream& stream) {
    for (size_t i = 0; i < shape_.count; ++i) {
      dsts_[i] = dst + i * shape_.pitch;
      srcs_[i] = src + i * shape_.pitch;
    }
    size_t first_entry = 0;
    return time_ns([&] {
      check(cudaMemcpyBatchAsync(dsts_.data(), srcs_.data(), sizes_.data(), shape_.count,
                                 &attributes_, &first_entry, 1, stream));
      stream.wait();
    });
  }

 private:
  Shape shape_;
  cudaMemcpyAttributes attributes_{};
  std::vector<void*> dsts_;
  std::vector<const void*> srcs_;
  std::vector<size_t> sizes_;
};
#endif

std::vector<Mover> batch_movers(const Transfer& transfer, HostMemory memory) {
  std::vector<Mover> movers{gpumem_batch(transfer, memory),
                            cuda_loop(transfer, memory),
                            {"cudaMemcpyBatchAsync", memory, nullptr}};
#if CUDART_VERSION >= 13000
  movers.back().move = CudaBatch(transfer.shape, cudaMemcpySrcAccessOrderStream);
  // The driver may do better when it can read a pageable source whenever it likes.
  if (memory == HostMemory::kPageable && transfer.direction == GPUMEM_H2D) {
    movers.push_back({"any order", memory, CudaBatch(transfer.shape, cudaMemcpySrcAccessOrderAny)});
  }
#endif
  return movers;
}

struct Route {
  HostMemory memory;
  gpumem_direction_t direction;
};

Row batch_row(const std::string& group, Route route, size_t count, size_t bytes,
              const Target& target, double budget_ns, Pace pace = Pace::kBackToBack) {
  // A gap as wide as a piece follows each one, so that nobody can merge neighbours.
  Transfer transfer{route.direction, {bytes, count, 2 * bytes}, pace};
  transfer.most_calls_per_round = count <= 1000 ? std::clamp<size_t>(128 / count, 2, 32) : 1;
  return {group + "/" + route_name(route.memory, route.direction) + "/" + std::to_string(count) +
              "x" + size_name(bytes),
          target,
          [=] { return compare(transfer, batch_movers(transfer, route.memory), budget_ns); },
          Unit::kNanoseconds, transfer.shape.bytes()};
}

void add_sweep(Rows& rows, Route route) {
  const auto add = [&](size_t count, size_t bytes, bool slow) {
    rows.push_back(batch_row("batch-sweep/busy", route, count, bytes,
                             speed_up(0.95, {}, 0.5 * kMicrosecond), 20 * kMillisecond));
    rows.back().slow = slow;
    rows.push_back(batch_row("batch-sweep/asleep", route, count, bytes,
                             speed_up(0.9, {}, 1.5 * kMicrosecond), 130 * kMillisecond,
                             Pace::kAfterPause));
    rows.back().slow = slow;
  };
  for (size_t count : {1U, 2U, 4U, 16U, 128U, 1000U}) {
    for (size_t bytes : {size_t{64}, 4 * KiB, 64 * KiB, MiB, 16 * MiB}) {
      if (count * bytes <= 2 * GiB) add(count, bytes, count * bytes > 128 * MiB);
    }
  }
  add(10'000, 256, false);
  add(100'000, 16, true);
}

}  // namespace

void add_batch_rows(Rows& rows) {
  constexpr double kBudget = 200 * kMillisecond;
  for (gpumem_direction_t direction : {GPUMEM_H2D, GPUMEM_D2H}) {
    const Route route{HostMemory::kPageable, direction};
    rows.push_back(batch_row("batch", route, 1000, 256, speed_up(10), kBudget));
    rows.push_back(batch_row("batch", route, 1000, 4 * KiB, speed_up(6), kBudget));
    rows.push_back(batch_row("batch", route, 1000, 64 * KiB, speed_up(3.5), kBudget));
  }
  for (HostMemory memory : {HostMemory::kPageable, HostMemory::kPinned}) {
    add_sweep(rows, {memory, GPUMEM_H2D});
    add_sweep(rows, {memory, GPUMEM_D2H});
  }
  add_sweep(rows, {HostMemory::kPinned, GPUMEM_D2D});
}

}  // namespace bench
