// One checked copy, and the choice of how its bytes travel.
#pragma once

#include "transfer/operation.hpp"
#include "transfer/pipeline.hpp"

namespace gpumem::internal {

// So few entries of a batch are through the copy engine sooner than a kernel has started.
constexpr size_t kFewOverTheLink = 8;
constexpr size_t kFewOnDevice = 2;
constexpr size_t kLargestOfFewPageable = 16 * KiB;

// A flat copy is a box of one row.
struct Route {
  bool is_upload() const { return direction == GPUMEM_H2D; }
  bool crosses_the_link() const { return direction == GPUMEM_H2D || direction == GPUMEM_D2H; }
  const Side& host() const { return is_upload() ? src : dst; }
  const Side& device() const { return is_upload() ? dst : src; }
  size_t bytes() const { return extent.width * extent.height * extent.depth; }
  bool is_flat() const { return extent.height == 1 && extent.depth == 1; }

  Side dst;
  Side src;
  Extent extent;
  Direction direction;
};

// Checks both ends against gpumem's blocks and against each other.
Route plan_route(Operation& operation, const Place& dst, const Place& src, const Extent& extent,
                 Direction direction);
// Asks the driver about as much as the choice of path depends on.
void classify_as_needed(Operation& operation, Route& route);

// A blocking upload reads its source only after the stream's earlier work, which may write it.
inline void wait_before_reading(const StreamRef& stream, Completion completion) {
  if (completion == Completion::awaited && !stream.is_idle()) stream.wait();
}
void queue_route(Operation& operation, Stager& stager, const Route& route);

}  // namespace gpumem::internal
