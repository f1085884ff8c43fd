// All that gpumem keeps for one context: a pool of each kind, and the owners of their heaps.
#pragma once

#include "heap/owners.hpp"

namespace gpumem::internal {

// One per device, shared by its contexts.
struct DeviceBooks {
  Ledger ledgers[kKinds];
  std::atomic<uint64_t> device_waits{0};
};

class ContextMemory {
 public:
  // No stream has this id.
  static constexpr uint64_t kAnyStreamId = UINT64_MAX;

  ContextMemory(Context& context, DeviceBooks& books, const Commons& commons);

  Context& context() const { return clock_.context(); }
  ContextClock& clock() { return clock_; }
  Pool& pool(Kind kind) { return pools_[static_cast<size_t>(kind)]; }
  Pools& pools() { return pools_; }

  // The owner of blocks that any stream may use. Only a wait for the device moves its timeline.
  Owner& any_stream() { return any_stream_; }
  Owners::Found owner_of_stream(uint64_t stream_id) { return streams_.find_or_add({stream_id, 0}); }
  // Its timeline is held until the graph, its executables and their launches are gone.
  Owners::Found owner_of_capture(uint64_t capture_id, Stream stream);
  template <class Visit>
  void for_each_owner(Visit visit) {
    visit(any_stream_);
    streams_.for_each(visit);
    branches_.for_each(visit);
    captures_.for_each(visit);
  }
  size_t owners_made() const { return streams_.made() + branches_.made() + captures_.made(); }

  // Applies the cache limits. It hides failures, since the call that came here has succeeded.
  void tidy(bool may_stall) noexcept;

  bool is_known_lost() const { return is_lost_; }
  // Asks whether the context is lost. If so, gives back whatever of its memory can go by now.
  bool check_lost();

 private:
  void on_context_lost();

  const Settings& settings_;
  ContextClock clock_;
  Pools pools_;
  Owner any_stream_{pools_, Owner::Type::any_stream};
  Owners streams_{pools_, Owner::Type::stream};
  Owners branches_{pools_, Owner::Type::branch};
  Owners captures_{pools_, Owner::Type::capture};
  std::mutex loss_mutex_;
  std::atomic<bool> is_lost_{false};
};

}  // namespace gpumem::internal
