#include "transfer/route.hpp"

#include <utility>

#include "transfer/box_cargo.hpp"
#include "transfer/piece_cargo.hpp"

namespace gpumem::internal {
namespace {

constexpr size_t kMostTriesToStage = 64;

bool is_worth_staging(const Route& route) {
  return route.bytes() >= (route.is_upload() ? kLeastStagedUpload : kLeastStagedDownload);
}

// Both boxes' rows are in address order, so one pass finds any byte that they share.
bool share_bytes(const Place& a, const Place& b, const Extent& extent) {
  if (a.address >= b.address + span_of(b, extent) || b.address >= a.address + span_of(a, extent))
    return false;
  const size_t rows = extent.height * extent.depth;
  for (size_t i = 0, j = 0; i < rows && j < rows;) {
    const Address in_a = row_address(a, extent, i);
    const Address in_b = row_address(b, extent, j);
    if (std::max(in_a, in_b) - std::min(in_a, in_b) < extent.width) return true;
    ++(in_a < in_b ? i : j);
  }
  return false;
}

void queue_directly(Operation& operation, const Route& route) {
  Stream const stream = operation.stream().handle;
  if (route.is_flat()) {
    operation.context().copy(route.dst.place, route.src.place, route.extent.width, route.direction,
                             stream);
  } else {
    operation.context().copy_box(route.dst.place, route.src.place, route.extent, route.direction,
                                 stream);
  }
  if (route.direction == GPUMEM_D2H && route.dst.may_be_pageable()) operation.await();
}

// Cuts across the outermost dimension, near `bytes`, which is at most half of the route.
std::pair<Route, Route> split(const Route& route, size_t bytes) {
  const auto axis = route.extent.depth > 1    ? &Extent::depth
                    : route.extent.height > 1 ? &Extent::height
                                              : &Extent::width;
  const size_t count = std::max<size_t>(bytes / (route.bytes() / route.extent.*axis), 1);
  const auto past_front = [&](const Side& side) {
    if (route.is_flat()) return side.advanced(count);
    return side.advanced(count *
                         (route.extent.depth > 1 ? side.place.slice_pitch : side.place.pitch));
  };
  Route front = route;
  Route rest{past_front(route.dst), past_front(route.src), route.extent, route.direction};
  front.extent.*axis = count;
  rest.extent.*axis -= count;
  return {front, rest};
}

// While other copies hold all the staging memory, the driver gets a piece at a time, so that the
// rest is staged as soon as one of them ends.
void queue_staged(Operation& operation, Stager& stager, Route route, bool wants_help) {
  const size_t piece = std::max(kSlotBytes, route.bytes() / kMostTriesToStage);
  while (!stager.run(BoxCargo(route), operation.stream(), wants_help)) {
    if (route.bytes() < 2 * piece) return queue_directly(operation, route);
    const auto [front, rest] = split(route, piece);
    // The driver takes a partly pinned range for whatever its first byte is.
    const Address resumed_at = rest.host().place.address;
    if (operation.directory().driver().describe(resumed_at).kind != GPUMEM_KIND_PAGEABLE)
      return queue_directly(operation, route);
    queue_directly(operation, front);
    route = rest;
  }
}

bool needs_detour(const Route& route) {
  return route.crosses_the_link() && route.device().place.owner && !route.device().is_reachable;
}

// The stream's device cannot reach the block, so the copy runs on the block's device instead.
void detour(Operation& operation, Stager& stager, Route route) {
  operation.stream().wait();
  Side& device = route.is_upload() ? route.dst : route.src;
  Directory& directory = operation.directory();
  const StreamRef stream = directory.resolve_stream(GPUMEM_STREAM_PER_THREAD, device.place.owner);
  Operation there(directory, stream, Completion::awaited);
  device.place.owner = nullptr;
  there.run([&] { queue_route(there, stager, route); });
}

// A graph can hold neither a detour nor the driver's copy between contexts.
void make_capturable(const StreamRef& stream, Route& route) {
  for (Side* side : {&route.dst, &route.src}) {
    if (side->place.owner && !side->is_reachable)
      stream.refuse_capture("a copy to or from a device that the stream's cannot reach");
    side->place.owner = nullptr;
  }
}

void queue_row_by_row(Operation& operation, Stager& stager, const Route& route) {
  Route row = route;
  row.extent = {route.extent.width, 1, 1};
  for (size_t i = 0; i < route.extent.height * route.extent.depth; ++i) {
    row.dst.place.address = row_address(route.dst.place, route.extent, i);
    row.src.place.address = row_address(route.src.place, route.extent, i);
    queue_route(operation, stager, row);
  }
}

// False, with nothing queued, if the copy engine is the better way or the only one.
bool try_to_overtake(Operation& operation, Stager& stager, Route route) {
  const StreamRef& stream = operation.stream();
  if (route.bytes() >= kLeastStagedDownload || !route.is_flat() || !stream.is_executing() ||
      !stager.large_downloads().is_in_the_way(stream))
    return false;
  operation.classify(route.dst, route.bytes(), End::dst(GPUMEM_D2H));
  operation.classify(route.src, route.bytes(), End::src(GPUMEM_D2H));
  if (!route.src.is_reachable) return false;
  const bool is_pageable = route.dst.kind == GPUMEM_KIND_PAGEABLE;
  Pieces pieces;
  pieces.add(is_pageable ? route.dst.place.address : route.dst.device_address,
             route.src.device_address, route.bytes());
  return stager.try_run(PieceCargo(pieces, is_pageable ? GPUMEM_D2H : GPUMEM_D2D), stream, false);
}

void queue_over_the_link(Operation& operation, Stager& stager, const Route& route) {
  if (route.host().kind != GPUMEM_KIND_PAGEABLE || !is_worth_staging(route))
    return queue_directly(operation, route);
  if (!route.is_flat() && route.extent.width > kSlotBytes)
    return queue_row_by_row(operation, stager, route);
  // One thread alone cannot beat the driver's download.
  const bool has_help = stager.expects_help(route.is_upload(), route.bytes());
  if (route.is_upload() || has_help) return queue_staged(operation, stager, route, has_help);
  queue_directly(operation, route);
  stager.on_copy_ended();
}

}  // namespace

Route plan_route(Operation& operation, const Place& dst, const Place& src, const Extent& extent,
                 Direction direction) {
  const auto resolve = [&](const Place& place, End end) {
    Side side = operation.resolve(place.address, span_of(place, extent), end);
    side.place.pitch = place.pitch;
    side.place.slice_pitch = place.slice_pitch;
    return side;
  };
  const Route route{resolve(dst, End::dst(direction)), resolve(src, End::src(direction)), extent,
                    direction};
  if (share_bytes(dst, src, extent)) fail(GPUMEM_ERROR_INVALID_ARGUMENT, "dst and src overlap");
  return route;
}

void classify_as_needed(Operation& operation, Route& route) {
  const auto classify = [&](Side& side, End end) {
    operation.classify(side, span_of(side.place, route.extent), end);
  };
  const End dst = End::dst(route.direction);
  const End src = End::src(route.direction);
  // A refusal by the driver would end a capture, and would come too late for a staged copy.
  const bool is_stageable =
      route.crosses_the_link() && route.host().may_be_pageable() && is_worth_staging(route);
  // Without peer access, the driver must be told on which device each side is.
  const bool may_cross_devices =
      route.direction == GPUMEM_D2D && operation.directory().driver().device_count() > 1;
  const bool needs_both = operation.stream().is_capturing() || may_cross_devices;
  if (needs_both || is_stageable) {
    route.is_upload() ? classify(route.src, src) : classify(route.dst, dst);
    if (!needs_both && route.host().kind != GPUMEM_KIND_PAGEABLE) return;
    route.is_upload() ? classify(route.dst, dst) : classify(route.src, src);
  } else if (route.direction == GPUMEM_D2H && !operation.is_awaited()) {
    classify(route.dst, dst);
  }
  if (operation.stream().is_capturing()) make_capturable(operation.stream(), route);
}

void queue_route(Operation& operation, Stager& stager, const Route& route) {
  if (!route.crosses_the_link()) return queue_directly(operation, route);
  if (needs_detour(route)) return detour(operation, stager, route);
  const auto queue = [&] { queue_over_the_link(operation, stager, route); };
  if (route.is_upload()) return queue();
  if (route.bytes() >= LargeDownloads::kLeastBytes && operation.stream().is_executing())
    return stager.large_downloads().track(operation.stream(), queue);
  if (!try_to_overtake(operation, stager, route)) queue();
}

}  // namespace gpumem::internal
