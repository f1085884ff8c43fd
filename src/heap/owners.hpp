// An owner is whoever a heap places blocks for: a stream, a capture's branch, or any stream.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>

#include "heap/pool.hpp"

namespace gpumem::internal {

using Pools = std::array<Pool, kKinds>;

// A timeline, and a heap for each kind of memory. It is never destroyed, but an owner that holds
// nothing may be given to another stream.
class Owner final : private Timeline::Listener {
 public:
  enum class Type : uint8_t {
    stream,
    branch,   // one stream of a capture
    capture,  // those of its streams that are not told apart, and so reuse nothing
    any_stream
  };

  Owner(Pools& pools, Type type);
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() = default;

  ContextMemory& memory() const { return heaps_[0].pool().memory; }
  Heap& heap(Kind kind) { return heaps_[static_cast<size_t>(kind)]; }
  std::array<Heap, kKinds>& heaps() { return heaps_; }
  uint64_t id() const { return heaps_[0].owner_id(); }
  // A copy keeps the owner from being given away. Use timeline_if() unless one is held already.
  const std::shared_ptr<Timeline>& timeline() const { return timeline_; }
  std::shared_ptr<Timeline> timeline_if(uint64_t expected_id);

  void bind(uint64_t new_id);
  // False, with nothing changed, if it has memory or anything refers to its timeline.
  bool try_to_unbind();

 private:
  void on_progress() noexcept override;

  const std::shared_ptr<Timeline> timeline_;
  std::array<Heap, kKinds> heaps_;
};

// A context's owners of one type. Thread-safe. Its mutex comes before a pool's.
class Owners {
 public:
  // The driver's id for a stream, or its id for a capture and its number for the branch.
  using Key = std::pair<uint64_t, uint64_t>;
  struct Found {
    Owner* owner;
    std::shared_ptr<Timeline> timeline;
  };

  Owners(Pools& pools, Owner::Type type) : pools_(pools), type_(type) {}

  // `on_new` runs before an owner is given to a key that had none, with the id that it will get.
  Found find_or_add(Key key, const std::function<void(Owner&, uint64_t id)>& on_new = nullptr);

  template <class Visit>
  void for_each(Visit visit) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : owners_) visit(entry.owner);
  }
  // It takes no lock.
  size_t made() const { return made_; }

 private:
  struct Entry {
    Entry(Pools& pools, Owner::Type type) : owner(pools, type) {}

    Owner owner;
    Key key{};
  };

  Entry& vacant_entry();

  Pools& pools_;
  const Owner::Type type_;
  std::mutex mutex_;
  std::deque<Entry> owners_;
  std::map<Key, Owner*> by_key_;
  size_t next_to_examine_ = 0;
  std::atomic<size_t> made_{0};
};

}  // namespace gpumem::internal
