#include "heap/reclaim.hpp"

#include <string>

#include "driver/profiler.hpp"
#include "heap/cache.hpp"
#include "heap/collection.hpp"
#include "heap/statistics.hpp"
#include "trace/holdings.hpp"

namespace gpumem::internal {
namespace {

std::string text_of(size_t bytes) { return Readable(bytes).c_str(); }

// Why the cached memory could not serve.
std::string reasons_for(const gpumem_stats_t& stats, Wait reach) {
  const bool could_wait = reach == Wait::device;
  const std::pair<size_t, const char*> parts[] = {
      {stats.graph_bytes, "held by graphs"},
      {stats.pending_bytes - stats.graph_bytes,
       could_wait ? "just freed" : "awaits work that this call may not wait for"},
      {stats.stranded_bytes, "in holes between live blocks"},
      {stats.idle_bytes,
       could_wait ? "idle but too little" : "idle, but it takes a wait to return"}};
  std::string text;
  for (const auto& [bytes, reason] : parts) {
    if (bytes > 0) text += (text.empty() ? " (" : ", ") + text_of(bytes) + " " + reason;
  }
  return text.empty() ? text : text + ")";
}

}  // namespace

// Memory that is in none of the pool's heaps, but takes the same room. False if there is none.
bool Reclaimer::release_elsewhere(const Shortage& shortage, Wait reach) {
  bool has_found = false;
  for (const Step& step : steps_) has_found |= step(reach);
  const bool may_stall = reach == Wait::device;
  const auto release_from = [&](Pool& pool) {
    has_found |= pool.dedicated.may_have_unused();
    pool.dedicated.fences_in_reach(reach).wait();
    release_dedicated(pool);
    if (Evictor* const regions = pool.evictor) has_found |= regions->release_unused(reach);
    if (&pool == &shortage.pool) return;
    has_found = true;
    collect_for_pages(pool);
    if (may_stall && !pool.heaps.list.listed(HeapList::Standing::dormant).empty())
      pool.clock.wait_sparing_captures();
    release_idle(pool, SIZE_MAX, may_stall);
  };
  const Context& context = shortage.pool.context();
  directory_.for_each_memory(context.device(), [&](ContextMemory& memory) {
    for (Kind kind = 0; kind < static_cast<Kind>(kKinds); ++kind) {
      if (kind == shortage.pool.kind() || context.has(GPUMEM_FEATURE_INTEGRATED))
        release_from(memory.pool(kind));
    }
  });
  return has_found;
}

// Work that is still running may free blocks from a stream callback, and the driver may find room
// in what it gets back where gpumem's own figures show none. A failed request also leaves no cache.
void Reclaimer::release_everything(const Shortage& shortage) {
  if (shortage.reach() == Wait::device) shortage.pool.clock.wait_sparing_captures();
  release_elsewhere(shortage, Wait::none);
  release_idle(shortage.pool, SIZE_MAX, shortage.reach() == Wait::device);
}

// The ways that gpumem has by itself. Looking at every hole is slow where there are many, so that
// is kept for the last tries.
bool Reclaimer::try_own_ways(const Shortage& shortage, const Attempt& attempt, Eviction& eviction) {
  const auto without_waits = [&] { return attempt({Effort::Scope::every_heap, Wait::none}); };
  const auto with_waits = [&] { return attempt({Effort::Scope::every_heap, shortage.reach()}); };
  if (shortage.stream) shortage.stream->seek_proof();
  const bool may_find_more = release_elsewhere(shortage, Wait::none);

  // A region waits for its own work alone, so it leaves before anything waits for other streams.
  const bool may_evict = shortage.may_wait && eviction.has_candidates();
  if (may_evict && (without_waits() || eviction.run(without_waits))) return true;
  if (with_waits()) return true;
  if (may_find_more && release_elsewhere(shortage, shortage.reach()) && with_waits()) return true;
  // Regions may have been released during those waits.
  return shortage.may_wait && eviction.run(with_waits);
}

void Reclaimer::run(const Shortage& shortage, const Attempt& attempt) {
  // Callbacks that ask for retries and let go of nothing are given up on after this many.
  constexpr int kFruitlessRetries = 4;
  const ProfilerRange range("make room");
  const Kind kind = shortage.pool.kind();
  const int device = shortage.pool.context().device();
  ++shortage.pool.heaps.shortages;
  const Cleanup at_the_end([&] { --shortage.pool.heaps.shortages; });

  Eviction eviction(directory_, shortage.pool, shortage.bytes);
  const auto held_bytes = [&] {
    return excess(live_bytes(directory_, kind, device), eviction.evictable_bytes());
  };
  for (int fruitless = 0; fruitless < kFruitlessRetries;) {
    if (try_own_ways(shortage, attempt, eviction)) return;
    const size_t held = held_bytes();
    if (!oom_callbacks_.ask(shortage.bytes, kind, device)) break;
    fruitless = held_bytes() < held ? 0 : fruitless + 1;
  }
  const Effort utmost{Effort::Scope::every_hole, shortage.reach()};
  if (attempt(utmost)) return;
  release_everything(shortage);
  if (attempt(utmost)) return;
  release_idle(shortage.pool, SIZE_MAX, false);
  report(shortage, eviction.was_host_full());
}

void Reclaimer::run_for_pages(const Shortage& shortage, const Attempt& attempt) {
  Pool& pool = shortage.pool;
  if (shortage.stream) shortage.stream->seek_proof();
  release_dedicated(pool);
  if (pool.bound.room_to_grow(shortage.bytes) < shortage.bytes) collect_for_pages(pool);
  if (!attempt({})) run(shortage, attempt);
}

void Reclaimer::run_for_region(const Shortage& shortage, const Attempt& attempt) {
  if (!shortage.pool.source.could_ever_hold(shortage.bytes)) report(shortage);
  if (shortage.may_wait) Eviction(directory_, shortage.pool, shortage.bytes).spare_a_small_cache();
  run_for_pages(shortage, attempt);
}

void Reclaimer::report(const Shortage& shortage, bool is_host_full) {
  constexpr const char* kKindNames[] = {"", " of pinned memory", " of managed memory"};
  const Pool& pool = shortage.pool;
  const int device = pool.context().device();
  const gpumem_stats_t stats = read_stats(directory_, pool.kind(), device);
  const bool could_fit = pool.source.could_ever_hold(shortage.bytes);
  std::string details = could_fit ? reasons_for(stats, shortage.reach()) : "";
  if (pool.kind() != GPUMEM_KIND_PINNED)
    details += ", " + text_of(pool.context().memory_info().free) + " free";
  if (stats.limit_bytes != SIZE_MAX) details += ", limit " + text_of(stats.limit_bytes);
  if (stats.region_bytes > 0) details += "; regions have " + text_of(stats.region_bytes);
  if (is_host_full) details += ", and the host has no room for them";
  if (is_watched(kDebugWatcher))
    details += "; debug mode is on, whose guards and cudaMalloc chunks take more room";
  if (is_watched())
    observe(event_of(trace::Type::out_of_memory, device, pool.kind(), shortage.bytes));
  if (is_watched(kLabelWatcher))
    details += holdings().largest_holders(pool.kind(), device, stats.live_bytes);
  fail(GPUMEM_ERROR_OUT_OF_MEMORY, "no room for %s%s on device %d: %s live, %s cached%s; %s",
       Readable(shortage.bytes).c_str(), kKindNames[pool.kind()], device,
       Readable(stats.live_bytes).c_str(), Readable(stats.cached_bytes).c_str(), details.c_str(),
       could_fit ? "free memory or ask for less" : "that can never fit");
}

}  // namespace gpumem::internal
