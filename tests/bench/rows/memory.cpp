// How much memory each contender reserves for a pattern, and what it refuses under a limit.
#include "harness/units.hpp"
#include "memory/patterns.hpp"
#include "memory/step_file.hpp"
#include "peers/entrants.hpp"
#include "rows/rows.hpp"

namespace bench {
namespace {

constexpr const char* kBound = "bound";

// What a row reads from a contender's usage.
struct Score {
  size_t value;
  size_t bound;
  size_t live = 0;  // If set, `value` is reserved memory, and is shown over this too.
};
using Scoring = Score (*)(const Usage&, const Pattern&);

size_t reserved_bound(size_t live, const Pattern& pattern) {
  return live + live / 4 + 64 * MiB + pattern.streams * 256 * KiB;
}

Score at_peak(const Usage& usage, const Pattern& pattern) {
  return {usage.reserved.peak, reserved_bound(usage.peak_live, pattern), usage.peak_live};
}

Score at_end(const Usage& usage, const Pattern& pattern) {
  return {usage.reserved.now, reserved_bound(usage.live, pattern), usage.live};
}

// Only a wait for the whole device frees these blocks for reuse, so more may pile up between waits.
Score with_pending_blocks(const Usage& usage, const Pattern&) {
  return {usage.reserved.peak, 256 * MiB, usage.peak_live};
}

// The part of the limit that could not be made live may be 2% of it.
Score unused_limit(const Usage& usage, const Pattern& pattern) {
  return {pattern.limit - usage.live, pattern.limit / 50};
}

Score refusals(const Usage& usage, const Pattern&) { return {usage.refusals, 0}; }

Entrants entrants_for(const Pattern& pattern) {
  Entrants entrants = gpumem_entrants(pattern.calls, pattern.limit);
  if (pattern.peers == Peers::kNone) return entrants;
  entrants.push_back(keep_all_entrant(pattern.limit));
  entrants.push_back(module_entrant("RMM pool", "rmm", "growing pool", pattern.limit));
  if (pattern.peers == Peers::kAll) {
    entrants.push_back(module_entrant("PyTorch expandable", "torch", "expandable", pattern.limit));
  }
  return entrants;
}

Figures measure(const Pattern& pattern, Scoring scoring) {
  start_afresh();
  need_device_memory(std::max(pattern.device_bytes, pattern.limit));
  size_t bound = 0;
  const auto play = [&](const Entrant& entrant, std::unique_ptr<Allocator> allocator,
                        Figure& figure) {
    Trial trial(std::move(allocator), entrant.library);
    pattern.play(trial);
    const Usage usage = trial.usage();
    require(usage.reserved.peak >= usage.peak_live, "less is reserved than is live");
    const Score score = scoring(usage, pattern);
    figure.value = score.value;
    if (score.live != 0) figure.reserved_per_live = ratio(score.value, score.live);
    if (usage.is_cut_short) figure.remark = "cut short";
    if (entrant.library == &tested_library()) bound = score.bound;
  };
  Figures figures = one_at_a_time(entrants_for(pattern), play);
  figures.push_back({kBound, bound});
  return figures;
}

}  // namespace

void add_memory_rows(Rows& rows, const std::vector<std::string>& step_files) {
  const auto add = [&](const std::string& name, const Pattern& pattern, Scoring scoring) {
    rows.push_back({"memory/" + name, ceiling(1, {kBound}),
                    [=] { return measure(pattern, scoring); },
                    scoring == refusals ? Unit::kCount : Unit::kBytes});
  };
  add("mixed-sizes", mixed_sizes(), at_peak);
  add("long-churn", long_churn(), at_peak);
  add("stream-per-job", stream_per_job(), at_peak);
  add("streams-in-turn", streams_in_turn(), at_peak);
  add("cuda-waits/free", streams_that_wait_through_cuda(Calls::kPlain), at_peak);
  add("cuda-waits/free-deferred", streams_that_wait_through_cuda(Calls::kDeferredFree), at_peak);
  add("results-after-trim", results_among_temporaries(), at_end);
  add("any-stream", blocks_for_any_stream(), with_pending_blocks);
  add("mapping", mapping_workload(), at_peak);
  add("equal-blocks/unused", equal_blocks(), unused_limit);
  add("shrink/refusals", shrink_then_allocate(), refusals);
  add("busy-stream/refusals", beside_a_busy_stream(), refusals);
  add("two-threads/refusals", two_threads_at_a_limit(), refusals);
  for (const std::string& argument : step_files) {
    const StepFile file = read_step_file(argument);
    add("steps/" + file.name, replay(file, 0), at_peak);
    if (file.limit) add("steps/" + file.name + "/refusals", replay(file, *file.limit), refusals);
  }
}

}  // namespace bench
