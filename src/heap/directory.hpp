// From what a caller names, a stream or an address, to the heap behind it. Thread-safe.
#pragma once

#include "heap/stream_ref.hpp"

namespace gpumem::internal {

[[noreturn]] void refuse_foreign(Address address);
// `enclosing` is the start of the live block around `address`, or zero.
[[noreturn]] void refuse_free(Address address, Address enclosing);

class Directory {
 public:
  static constexpr int kAllDevices = -1;
  // Turns a heap's block into the part of it that the caller was given, or refuses `asked`.
  using ViewFilter = void (*)(BlockView& block, Address asked);

  Directory(Driver& driver, const Settings& settings, ThreadPool& threads);

  Driver& driver() const { return commons_.driver; }
  const Settings& settings() const { return commons_.settings; }
  const BlockTable& table() const { return table_; }
  RegionTable& regions() { return regions_; }
  DeviceBooks& books(int device) { return books_[static_cast<size_t>(device)]; }
  // Before the first block.
  void set_view_filter(ViewFilter filter) { view_filter_ = filter; }

  // Null unless the stream was seen lately. Its heaps check the id again, under their locks.
  Owner* recent_owner(StreamIdentity identity) const {
    Owner* const owner = recent_[identity.id % kRecent].load(std::memory_order_acquire);
    return owner && identity.capture == Capture::none && owner->id() == identity.id ? owner
                                                                                    : nullptr;
  }
  // `home` says on which device a default stream is meant.
  StreamRef resolve_stream(Stream stream, Context* home = nullptr) {
    return resolve_stream(stream, driver().identify(stream, home), home);
  }
  StreamRef resolve_stream(Stream stream, StreamIdentity identity, Context* home);

  ContextMemory& memory_of(Context& context);
  // Visits those whose context is alive. `device` may be kAllDevices.
  template <class Visit>
  void for_each_memory(int device, Visit visit) {
    for (ContextMemory& memory : memories_) {
      const bool is_meant = device == kAllDevices || memory.context().device() == device;
      if (is_meant && !memory.is_known_lost() && !memory.check_lost()) visit(memory);
    }
  }
  // Also gives back what lost contexts' blocks held, if they have been freed since.
  void release_lost();
  // For a call that may use the driver, once is_tidy_due is set.
  void tidy();

  // Empty for memory that is not gpumem's. Fails for its memory that is in no live block.
  std::optional<BlockView> find_block(Address address, const StreamRef* asker = nullptr);
  // These fail unless `address` is in a live block, or starts one.
  BlockView block_around(Address address, const StreamRef* asker);
  BlockView block_at(Address address);
  // For an address at which no live block starts. It makes no call to the driver.
  [[noreturn]] void refuse_to_free(Address address);

 private:
  static constexpr size_t kRecent = 4096;

  std::optional<BlockView> view_around(Address address, const Timeline* asker);

  BlockTable table_;
  std::atomic<Owner*> recent_[kRecent] = {};
  const Commons commons_;
  ViewFilter view_filter_ = nullptr;
  std::atomic<std::chrono::steady_clock::time_point> next_tidy_at_{};
  std::vector<DeviceBooks> books_;
  RegionTable regions_;
  AppendOnlyList<ContextMemory> memories_;
};

}  // namespace gpumem::internal
