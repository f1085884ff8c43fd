// Flat copies, pitched copies and fills.
#include "transfer/transfers.hpp"

#include "transfer/route.hpp"

namespace gpumem::internal {
namespace {

void run_route(Operation& operation, Stager& stager, Route route) {
  classify_as_needed(operation, route);
  operation.run([&] {
    if (route.is_upload() && route.src.may_be_pageable())
      wait_before_reading(operation.stream(), operation.completion());
    queue_route(operation, stager, route);
  });
}

Place checked_place(const void* first, size_t pitch, size_t slice_pitch, const Extent& extent,
                    const char* name) {
  constexpr const char* kWhat = "the box's extent";
  if (pitch == 0) pitch = extent.width;
  if (pitch < extent.width) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s_pitch of %zu is less than a row of %zu bytes", name,
         pitch, extent.width);
  }
  const size_t slice =
      checked_sum(checked_product(extent.height - 1, pitch, kWhat), extent.width, kWhat);
  if (slice_pitch == 0) slice_pitch = checked_product(extent.height, pitch, kWhat);
  if (slice_pitch < slice) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s_slice_pitch of %zu is less than a slice of %zu bytes",
         name, slice_pitch, slice);
  }
  checked_sum(checked_product(extent.depth - 1, slice_pitch, kWhat), slice, kWhat);
  return {address_of(first), pitch, slice_pitch};
}

// Merges the dimensions that have no gaps between them, since fewer and longer rows are faster.
void simplify(Place& dst, Place& src, Extent& extent) {
  const auto rows_touch = [&] {
    return extent.height == 1 || (dst.pitch == extent.width && src.pitch == extent.width);
  };
  while (rows_touch() && extent.height * extent.depth > 1) {
    extent = {extent.width * extent.height, extent.depth, 1};
    dst.pitch = dst.slice_pitch;
    src.pitch = src.slice_pitch;
  }
  if (dst.slice_pitch == dst.pitch * extent.height &&
      src.slice_pitch == src.pitch * extent.height) {
    extent = {extent.width, extent.height * extent.depth, 1};
  }
}

}  // namespace

void Transfers::copy(Address dst, Address src, size_t bytes, Direction direction,
                     const StreamRef& stream, Completion completion) {
  Operation operation(directory_, stream, completion);
  run_route(operation, stager_, plan_route(operation, {dst}, {src}, {bytes, 1, 1}, direction));
}

void Transfers::copy_box(const gpumem_pitched_copy_t& box, Direction direction,
                         const StreamRef& stream, Completion completion) {
  Extent extent{box.width_bytes, box.height, std::max<size_t>(box.depth, 1)};
  Place dst = checked_place(box.dst, box.dst_pitch, box.dst_slice_pitch, extent, "dst");
  Place src = checked_place(box.src, box.src_pitch, box.src_slice_pitch, extent, "src");
  simplify(dst, src, extent);
  Operation operation(directory_, stream, completion);
  run_route(operation, stager_, plan_route(operation, dst, src, extent, direction));
}

void Transfers::fill(Address dst, const Pattern& pattern, size_t bytes, const StreamRef& stream) {
  Operation operation(directory_, stream, Completion::queued);
  const Side side = operation.resolve_reachable(dst, bytes, End::dst(kAnyDirection));
  operation.run([&] { stream.context().fill(side.device_address, pattern, bytes, stream.handle); });
}

}  // namespace gpumem::internal
