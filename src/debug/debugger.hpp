// Debug mode. A block lies between guards inside a larger one of the heap's. Freed, it settles
// until its work is done, rests poisoned in quarantine, and only then goes back to the heap.
#pragma once

#include <list>
#include <map>

#include "debug/guards.hpp"
#include "heap/directory.hpp"

namespace gpumem::internal {

class Debugger {
 public:
  explicit Debugger(Directory& directory) : directory_(directory) {}

  // A Directory::ViewFilter.
  static void hide_guards(BlockView& block, Address asked);

  // `outer` has just been allocated, with room for the guards unless `front` is zero. Returns the
  // caller's address.
  Address admit(Address outer, size_t front, const gpumem_request_t& request,
                const StreamRef& stream);
  void note_resized(Address address, size_t bytes);
  // Takes a freed block, or has it freed at once if it has no guards. Makes no driver call.
  void withhold(Address address, const Ending& ending, const std::function<void()>& free_unguarded);

  // Moves freed blocks along without waiting for any of the caller's work. `stream` may be null.
  void tend(const StreamRef* stream) noexcept;
  // Waits for the device if too much is settling.
  void relieve(const StreamRef& stream);
  // Gives every block whose work is done back to its heap, after a wait if `reach` allows one.
  void empty_quarantine(Wait reach);

  void check();
  Findings& findings() { return findings_; }
  std::vector<Origin> live_blocks();

 private:
  struct Entry {
    Heap& heap() const { return Heap::of(*descriptor); }

    GuardedBlock block;
    Block* descriptor;
    uint64_t number = 0;
    FenceSet fences = {};
    bool is_poisoned = false;
  };
  using Entries = std::list<Entry>;
  static constexpr size_t kAll = SIZE_MAX;

  static size_t weight_of(const Entry& entry);
  size_t limit() const;
  size_t take_just_freed() noexcept;
  void advance(const StreamRef* stream, size_t most_revisited, size_t keep_weight) noexcept;
  void examine_all(uint64_t last_armed);
  bool settle(Entry& entry, const StreamRef* stream);

  Directory& directory_;
  Findings findings_;

  // All that gpumem_free_deferred takes, so it is never held across a driver call.
  std::mutex books_;
  Entries live_;
  Entries just_freed_;
  std::map<Address, Entries::iterator> by_address_;
  uint64_t admitted_ = 0;

  // Taken first. Held while bytes are written or read, but never in a wait for the caller's work.
  std::mutex work_;
  Guards guards_{findings_};
  Entries settling_;
  Entries resting_;
  size_t resting_weight_ = 0;
  std::atomic<size_t> settling_weight_{0};
  // What went on settling after the last wait, such as blocks that a graph holds.
  std::atomic<size_t> stuck_weight_{0};
};

}  // namespace gpumem::internal
