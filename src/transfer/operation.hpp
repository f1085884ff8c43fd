// One call that queues work on memory: checks what it will touch, and then protects that.
#pragma once

#include "heap/directory.hpp"

namespace gpumem::internal {

// Memory that is not gpumem's, and that the driver has not been asked about.
constexpr Kind kUnknownKind = -1;

// A checked range, from its first byte.
struct Side {
  bool may_be_pageable() const { return kind == kUnknownKind || kind == GPUMEM_KIND_PAGEABLE; }
  Side advanced(size_t bytes) const {
    Side later = *this;
    later.place.address += bytes;
    later.device_address += bytes;
    return later;
  }

  Place place;
  Kind kind = kUnknownKind;
  Address device_address = 0;
  bool is_reachable = true;  // by the stream's kernels
};

// Which end of a copy a range is, and so where it must be.
struct End {
  enum Location : uint8_t { host, device, any_but_pageable };

  static End dst(Direction direction) {
    return {true, direction == GPUMEM_D2H ? host : far_side(direction)};
  }
  static End src(Direction direction) {
    return {false, direction == GPUMEM_H2D ? host : far_side(direction)};
  }
  static Location far_side(Direction direction) {
    return direction == kAnyDirection ? any_but_pageable : device;
  }
  const char* name() const { return is_dst ? "dst" : "src"; }

  bool is_dst;
  Location location;
};

enum class Completion : uint8_t { queued, awaited };

class Operation {
 public:
  Operation(Directory& directory, const StreamRef& stream, Completion completion);
  Operation(Directory&, StreamRef&&, Completion) = delete;

  Directory& directory() const { return directory_; }
  const StreamRef& stream() const { return stream_; }
  Context& context() const { return stream_.context(); }
  Completion completion() const { return completion_; }
  bool is_awaited() const { return completion_ == Completion::awaited; }
  // A pageable destination must hold its data on return.
  void await() { completion_ = Completion::awaited; }

  // Checks a range against gpumem's own blocks, which needs no driver call.
  Side resolve(Address address, size_t bytes, End end);
  // Asks the driver about a range of unknown kind, unless an earlier answer covers it.
  void classify(Side& side, size_t bytes, End end);
  // Both, for a range that the stream's device must be able to reach.
  Side resolve_reachable(Address address, size_t bytes, End end);

  // Runs `queue`. Then every resolved block is safe to free, whatever happened.
  template <class Queue>
  void run(Queue queue) {
    if (stream_.is_capturing()) {
      record_uses();
      return queue();
    }
    if (!is_awaited()) stream_.seek_proof_if_wanted();
    Cleanup on_failure([&] { outlast_queued_work(); });
    queue();
    is_awaited() ? stream_.wait() : record_uses();
    on_failure.dismiss();
  }

 private:
  // Sources and destinations alternate, so each remembers its own last answers.
  struct Recent {
    std::optional<BlockView> block;
    bool is_reachable = true;
    PointerFacts facts;
    bool is_foreign_reachable = true;
  };

  void meet(Recent& recent, const BlockView& block, End end);
  void record_uses();
  void outlast_queued_work() noexcept;

  Directory& directory_;
  const StreamRef& stream_;
  Completion completion_;
  Recent recent_[2];
  std::vector<BlockView> touched_;
  std::map<std::pair<RegionOwner*, Access>, RegionOwner::Visit> visits_;
};

}  // namespace gpumem::internal
