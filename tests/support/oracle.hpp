// Says whether a request for device memory had to be refused, from nothing but the addresses that
// callers held. It knows no fences, because a request may wait for all of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace test {

// For one device, under a limit so small that every page has the least size. Thread-safe.
class Oracle {
 public:
  using Time = uint64_t;

  explicit Oracle(size_t limit) : limit_(limit) {}

  Time now();
  // After the call that gave the block. A growable one has its pages to itself.
  void add(const void* ptr, size_t bytes, bool is_growable);
  // After the call that took it back.
  void remove(const void* ptr);
  // Forgets the blocks that are gone. No call may be under way.
  void forget_the_past();

  // Whether the request fits even if every block that was held at any time since `start` is in its
  // way. Every other thread's blocks must have been added by now.
  bool would_fit(size_t bytes, size_t alignment, bool needs_own_pages, Time start);

 private:
  struct Held {
    uintptr_t begin;
    uintptr_t end;
    Time added_at;
    Time removed_at = UINT64_MAX;
  };

  const size_t limit_;
  std::mutex mutex_;
  Time now_ = 0;
  std::multimap<const void*, Held> held_;
  std::vector<Held> removed_;
};

}  // namespace test
