#include "extras/command/advice.hpp"

#include <algorithm>

#include "extras/command/words.hpp"

namespace gpumem::command {
namespace {

constexpr uint64_t kShortestRun = 16;
// After a longer pause, the next copy probably depends on work done in between.
constexpr uint64_t kLongestPauseNs = 200'000;
// Below this many, a habit is not worth a change.
constexpr uint64_t kHabit = 20;
constexpr size_t kMostOfAKind = 5;

std::string under(const Reader& reader, uint32_t label) {
  return label ? " under \"" + reader.label(label) + '"' : "";
}

}  // namespace

void Advisor::see(const Event& event) {
  if (event.type == Type::copy) see_copy(event);
  if (event.type == Type::free && event.flags & trace::kSync) ++sync_frees_;
  if (event.type == Type::out_of_memory && shortages_++ == 0) first_shortage_ = event;
  if (event.type != Type::reserved) return;
  Reserve& reserve = reserves_[{event.device, event.kind}];
  if (event.bytes > reserve.bytes) {
    reserve.taken += event.bytes - reserve.bytes;
    ++reserve.growths;
  }
  reserve.bytes = event.bytes;
  reserve.peak = std::max(reserve.peak, event.bytes);
}

void Advisor::see_copy(const Event& copy) {
  Run& run = run_of_thread_[copy.thread];
  const bool is_small =
      copy.bytes < kSmallCopy && copy.address == 1 && !(copy.flags & trace::kOfFile);
  const bool goes_on = copy.stream == run.last.stream && copy.kind == run.last.kind &&
                       copy.label == run.last.label &&
                       copy.time_ns - run.last.time_ns <= copy.extra + kLongestPauseNs;
  if (!is_small || !goes_on) run = {};
  if (!is_small) return;
  run = {copy, run.copies + 1, run.ns + copy.extra};
  if (run.copies < kShortestRun) return;
  Runs& all = by_label_and_direction_[{copy.label, copy.kind}];
  const bool is_new = run.copies == kShortestRun;
  all.runs += is_new;
  all.copies += is_new ? run.copies : 1;
  all.ns += is_new ? run.ns : copy.extra;
}

void Advisor::advise_batches(const Reader& reader, std::vector<std::string>& advice) const {
  std::multimap<uint64_t, std::string, std::greater<>> by_cost;
  for (const auto& [key, all] : by_label_and_direction_) {
    by_cost.emplace(all.ns, count_text(all.copies) + " small copies from " +
                                direction_text(key.second) + under(reader, key.first) + " took " +
                                time_text(all.ns) + " and could be " +
                                (all.runs == 1 ? "one batch" : count_text(all.runs) + " batches") +
                                ": use gpumem_copy_batch.");
    if (by_cost.size() > kMostOfAKind) by_cost.erase(std::prev(by_cost.end()));
  }
  for (const auto& [ns, sentence] : by_cost) advice.push_back(sentence);
}

std::vector<std::string> Advisor::advice(const Reader& reader) const {
  std::vector<std::string> advice;
  if (shortages_) {
    const Event& first = first_shortage_;
    advice.push_back(counted(shortages_, "allocation") + " found no room, first at " +
                     time_text(first.time_ns) + ": " + size_text(first.bytes) + " of " +
                     pool_text(first.device, first.kind) + under(reader, first.label) +
                     ". The timeline shows who held the memory then.");
  }
  advise_batches(reader, advice);
  if (sync_frees_ >= kHabit) {
    advice.push_back(count_text(sync_frees_) +
                     " calls of gpumem_free_sync each waited for the whole device: gpumem_free "
                     "and gpumem_free_deferred do not wait.");
  }
  size_t churning = 0;
  for (const auto& [pool, reserve] : reserves_) {
    if (reserve.growths < kHabit || reserve.taken / 4 < reserve.peak) continue;
    if (++churning > kMostOfAKind) break;
    advice.push_back("For " + pool_text(pool.first, pool.second) + ", " + size_text(reserve.taken) +
                     " was taken from the driver though at most " + size_text(reserve.peak) +
                     " was held at once: raise the cache limit, or call gpumem_trim less often.");
  }
  return advice;
}

}  // namespace gpumem::command
