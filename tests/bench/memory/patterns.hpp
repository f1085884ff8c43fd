// Ordinary ways of using memory that tempt an allocator to hoard it, or to refuse what would fit.
// Each gives every contender the same requests.
#pragma once

#include <functional>

#include "memory/trial.hpp"

namespace bench {

// The peers that can run a pattern.
enum class Peers {
  kAll,
  kNotPyTorch,  // It needs a block's stream to last, and to be the one that the block is freed on.
  kNone,
};

struct Pattern {
  std::function<void(Trial&)> play;
  size_t streams = 1;  // The most that exist at once.
  size_t limit = 0;    // On reserved memory; zero for none.
  Peers peers = Peers::kAll;
  Calls calls = Calls::kPlain;
  size_t device_bytes = 0;  // With less than this free, or than the limit, the pattern is not run.
};

// With no limit (patterns.cpp).
Pattern mixed_sizes();
Pattern long_churn();
Pattern stream_per_job();
Pattern streams_in_turn();
Pattern streams_that_wait_through_cuda(Calls calls);
Pattern results_among_temporaries();
Pattern blocks_for_any_stream();
Pattern mapping_workload();

// Under a limit (pressure.cpp).
Pattern equal_blocks();
Pattern shrink_then_allocate();
Pattern beside_a_busy_stream();
Pattern two_threads_at_a_limit();

}  // namespace bench
