// Holds some of a pool's heaps still, lists their freed memory for the planner, and takes what a
// plan needs out of use.
#pragma once

#include "base/vectors.hpp"
#include "heap/planner.hpp"
#include "heap/pool.hpp"

namespace gpumem::internal {

// Blocks that are out of use. Those that are left at the end go back to their heaps, so it must be
// destroyed with no heap locked.
class Claims {
 public:
  Claims() = default;
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;
  ~Claims();

  // So that adding the next one cannot fail.
  void prepare() { reserve_one_more(blocks); }

  std::vector<Block*> blocks;
};

// The caller holds the pool's books mutex for as long as a survey lives.
class Survey {
 public:
  // What to claim, and where to list it.
  struct Wanted {
    Span span;
    Claims* claims;
    bool leaves_asker;  // so the order of the asker's stream does not protect it
  };

  // Locks the idle heap and the asker's, which may be the same, and `others`.
  Survey(Heap& asker, const std::vector<Heap*>& others);

  // Lists the largest free blocks, which is enough to plan well in a bounded time.
  void list_largest(const Need& need, bool with_waiting);
  // Frees the waiting blocks whose fences have passed.
  void release_finished();
  // Lists all but the holes that are too small to be of any use.
  void list_all(const Need& need);
  const std::vector<FreedPiece>& pieces() const { return pieces_; }

  // Makes each span one claim of the asker's heap, as far as it has pages. None may need a wait.
  void gather(std::vector<Wanted> wanted);
  // Claims the spans where they are, and returns the fences to wait for.
  FenceSet claim_to_wait(std::vector<Wanted> wanted);

 private:
  void list(Block& block);
  void sort();
  template <class Claim>
  void for_each_part(std::vector<Wanted>& wanted, Claim claim);

  Heap& asker_;
  std::vector<std::unique_lock<Heap>> heaps_;
  std::vector<FreedPiece> pieces_;
};

}  // namespace gpumem::internal
