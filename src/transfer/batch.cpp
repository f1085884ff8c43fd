// Sorts a batch's entries by how they travel best, having checked them all.
#include "transfer/piece_cargo.hpp"
#include "transfer/route.hpp"
#include "transfer/transfers.hpp"

namespace gpumem::internal {
namespace {

// From these sizes up, a copy of its own costs an entry less than the kernel does.
constexpr size_t kLargePinned = MiB;
constexpr size_t kLargePageable = 8 * MiB;
constexpr size_t kLargeOnDevice = 16 * MiB;
// Asking the driver about a pointer takes as long as packing a few KiB.
constexpr size_t kWorthAsking = 128 * KiB;

// Waking the workers takes as long as checking this many entries.
constexpr size_t kManyEntries = 500;

// The driver's batch does not keep stream order when it writes managed memory from the host.
bool is_managed(const Route& route) {
  return route.dst.kind == GPUMEM_KIND_MANAGED || route.src.kind == GPUMEM_KIND_MANAGED;
}

class Batch {
 public:
  Batch(Operation& operation, Stager& stager, Direction direction, size_t count)
      : operation_(operation), stager_(stager), direction_(direction), count_(count) {}

  void add(const gpumem_copy_t& copy) {
    Route route = plan_route(operation_, {address_of(copy.dst)}, {address_of(copy.src)},
                             {copy.bytes, 1, 1}, direction_);
    const bool goes_alone = count_ == 1 || operation_.stream().is_capturing();
    if (goes_alone) {
      classify_as_needed(operation_, route);
    } else {
      classify(route.dst, End::dst(direction_), copy.bytes);
      classify(route.src, End::src(direction_), copy.bytes);
    }
    const bool is_pageable = route.crosses_the_link() && route.host().may_be_pageable();
    reads_pageable_ |= is_pageable && route.is_upload();

    if (goes_alone || !route.dst.is_reachable || !route.src.is_reachable ||
        (is_pageable && copy.bytes >= kLargePageable)) {
      singles_.push_back(route);
    } else {
      is_pageable ? add_pageable(route, copy.bytes) : add_resident(route, copy.bytes);
    }
  }

  void queue() {
    const StreamRef& stream = operation_.stream();
    if (reads_pageable_) wait_before_reading(stream, operation_.completion());
    queue_through_kernel(packed_, direction_);
    queue_through_kernel(direct_, GPUMEM_D2D);
    operation_.context().copy_list(listed_pageable_.data(), listed_pageable_.size(), direction_,
                                   true, stream.handle);
    operation_.context().copy_list(listed_.data(), listed_.size(), direction_, false,
                                   stream.handle);
    for (const Route& route : singles_) queue_route(operation_, stager_, route);
  }

 private:
  void add_pageable(const Route& route, size_t bytes) {
    if (count_ >= kManyEntries && packed_.list().empty()) stager_.wake_workers();
    if (!route.is_upload()) {
      packed_.add(route.dst.place.address, route.src.device_address, bytes);
    } else if (count_ <= kFewOverTheLink && bytes <= kLargestOfFewPageable && !is_managed(route)) {
      listed_pageable_.push_back({route.dst.place.address, route.src.place.address, bytes});
    } else {
      packed_.add(route.dst.device_address, route.src.place.address, bytes);
    }
  }

  void add_resident(const Route& route, size_t bytes) {
    const bool suits_engine = route.crosses_the_link()
                                  ? count_ <= kFewOverTheLink || bytes >= kLargePinned
                                  : count_ <= kFewOnDevice || bytes >= kLargeOnDevice;
    if (suits_engine && !is_managed(route)) {
      listed_.push_back({route.dst.place.address, route.src.place.address, bytes});
    } else {
      direct_.add(route.dst.device_address, route.src.device_address, bytes);
    }
  }

  // Packing is right for pinned memory too, unless queued work may still touch it. So while host
  // entries turn out pageable, small ones are taken to be.
  void classify(Side& side, End end, size_t bytes) {
    if (side.kind != kUnknownKind) return;
    const bool is_host = end.location == End::host;
    if (is_host && last_was_pageable_ && bytes < kWorthAsking && is_stream_settled()) return;
    operation_.classify(side, bytes, end);
    if (is_host) last_was_pageable_ = side.kind == GPUMEM_KIND_PAGEABLE;
  }

  bool is_stream_settled() {
    if (!is_settled_) is_settled_ = operation_.is_awaited() || operation_.stream().is_idle();
    return *is_settled_;
  }

  // While every slot is on loan to other streams, the driver gets some of the pieces at a time, so
  // that the rest are staged as soon as a slot is free.
  void queue_through_kernel(Pieces& pieces, Direction direction) {
    constexpr size_t kMostTries = 64;
    const StreamRef& stream = operation_.stream();
    const bool is_packed = direction != GPUMEM_D2D;
    const size_t step = std::max(pieces.list().size() / kMostTries, kMostTries);
    while (!pieces.list().empty()) {
      const PieceCargo cargo(pieces, direction);
      if (is_packed
              ? stager_.run(cargo, stream, stager_.expects_help(cargo.is_upload(), pieces.bytes()))
              : stager_.try_run(cargo, stream, false))
        return;
      for (size_t left = std::min(step, pieces.list().size()); left > 0; --left) {
        const Piece piece = pieces.take_last();
        operation_.context().copy({piece.dst}, {piece.src}, piece.bytes,
                                  is_packed ? direction : kAnyDirection, stream.handle);
      }
      if (direction == GPUMEM_D2H) operation_.await();
    }
  }

  Operation& operation_;
  Stager& stager_;
  const Direction direction_;
  const size_t count_;
  bool reads_pageable_ = false;
  bool last_was_pageable_ = false;
  std::optional<bool> is_settled_;
  // Through the kernel, with and without staging; through the copy engine; and each by its own
  // path.
  Pieces packed_;
  Pieces direct_;
  std::vector<Piece> listed_pageable_;
  std::vector<Piece> listed_;
  std::vector<Route> singles_;
};

}  // namespace

void Transfers::copy_batch(const gpumem_copy_t* copies, size_t count, Direction direction,
                           const StreamRef& stream, Completion completion) {
  Operation operation(directory_, stream, completion);
  Batch batch(operation, stager_, direction, count);
  size_t entry = 0;
  try {
    for (; entry < count; ++entry) {
      if (copies[entry].bytes > 0) batch.add(copies[entry]);
    }
  } catch (const Error& error) {
    fail(error.status(), "entry %zu: %s", entry, error.what());
  }
  operation.run([&] { batch.queue(); });
}

}  // namespace gpumem::internal
