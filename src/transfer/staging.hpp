// The pinned memory that pageable copies pass through. It is lent by the slot, and never waited
// for.
#pragma once

#include <chrono>

#include "heap/stream_ref.hpp"

namespace gpumem::internal {

constexpr size_t kSlotBytes = 4 * MiB;
constexpr size_t kSlotsPerDevice = 16;
constexpr size_t kMostSlotsPerCopy = 8;
constexpr size_t kSmallestChunk = 256 * KiB;

struct Slot {
  std::atomic<bool> is_lent{false};
  // The rest belongs to the borrower.
  Address host = 0;
  Address device = 0;
  Fence busy_until;
  std::array<Event, kSlotBytes / kSmallestChunk> events{};
};

// Slots on loan for work on one stream.
class Lease {
 public:
  explicit Lease(const StreamRef& stream) : stream_(stream) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  // Without end_after(), the copy has failed, and this waits for whatever it had queued.
  ~Lease();

  void add(Slot& slot) { slots_[count_++] = &slot; }
  size_t size() const { return count_; }
  Slot& operator[](size_t index) const { return *slots_[index]; }
  void end_after(const Fence& fence) noexcept;

 private:
  const StreamRef& stream_;
  std::array<Slot*, kMostSlotsPerCopy> slots_{};
  size_t count_ = 0;
};

class Staging {
 public:
  explicit Staging(int devices) : slots_in_use_(static_cast<size_t>(devices)) {}

  // Adds up to `wanted` idle slots, pinning new ones while the device's budget lasts. With
  // `takes_turns` it starts where the last such loan ended. The device writes at half speed to
  // memory that the workers' caches still hold from the previous download.
  void lend(Lease& lease, Context& context, size_t wanted, bool takes_turns);
  size_t bytes_on(int device);

 private:
  struct Ring {
    explicit Ring(Context& its_context) : context(its_context) {}
    Context& context;
    // After a refusal to pin, the next try is put off for twice as long as the last was.
    std::atomic<std::chrono::steady_clock::time_point> next_try{};
    std::atomic<unsigned> refusals{0};
    std::atomic<size_t> turn{0};
    std::array<Slot, kSlotsPerDevice> slots;
  };

  Ring& ring_of(Context& context);
  bool pin(Slot& slot, Ring& ring);
  void release_lost() noexcept;
  std::atomic<size_t>& budget_of(int device) { return slots_in_use_[static_cast<size_t>(device)]; }

  std::vector<std::atomic<size_t>> slots_in_use_;
  AppendOnlyList<Ring> rings_;
};

}  // namespace gpumem::internal
