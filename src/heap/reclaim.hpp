// The ordered list of ways to make room, for a request that has found none.
#pragma once

#include <functional>

#include "heap/directory.hpp"
#include "heap/eviction.hpp"
#include "heap/growth.hpp"
#include "heap/oom_callbacks.hpp"

namespace gpumem::internal {

struct Shortage {
  // The longest wait that the request may make. On some drivers a wait for the device would end its
  // capture. Finding that out may itself take such a wait, so ask only when one is needed.
  Wait reach() const {
    if (!may_wait) return Wait::none;
    return !is_in_capture || pool.context().can_spare_captures() ? Wait::device : Wait::event;
  }

  Pool& pool;
  size_t bytes;
  const StreamRef* stream = nullptr;  // whose own work is worth proving, if any
  bool may_wait = true;
  bool is_in_capture = false;
};

// Thread-safe, and called with no lock held.
class Reclaimer {
 public:
  // Frees memory that a higher layer holds, with waits of at most `reach`. False if it holds none.
  using Step = std::function<bool(Wait reach)>;
  using Attempt = std::function<bool(Effort effort)>;

  explicit Reclaimer(Directory& directory) : directory_(directory) {}

  // Before the first allocation.
  void add_step(Step step) { steps_.push_back(std::move(step)); }
  OomCallbacks& oom_callbacks() { return oom_callbacks_; }

  // Returns once `attempt` has succeeded, and reports out of memory otherwise. The attempt itself
  // searches the pool's heaps, and waits for the fences in its way.
  void run(const Shortage& shortage, const Attempt& attempt);
  // The same for a request that needs new pages of its own, and has not been tried yet.
  void run_for_pages(const Shortage& shortage, const Attempt& attempt);
  // The same for a region's pages.
  void run_for_region(const Shortage& shortage, const Attempt& attempt);
  [[noreturn]] void report(const Shortage& shortage, bool is_host_full = false);

 private:
  bool try_own_ways(const Shortage& shortage, const Attempt& attempt, Eviction& eviction);
  bool release_elsewhere(const Shortage& shortage, Wait reach);
  void release_everything(const Shortage& shortage);

  Directory& directory_;
  std::vector<Step> steps_;
  OomCallbacks oom_callbacks_;
};

}  // namespace gpumem::internal
