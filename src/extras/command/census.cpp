#include "extras/command/census.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace gpumem::command {
namespace {

uint32_t pool_key(const Event& event) { return uint32_t{event.device} << 8 | event.kind; }

void extend_timeline(Pool& pool, size_t slices) {
  if (pool.timeline.size() < slices) pool.timeline.resize(slices, pool.now);
}

}  // namespace

Census::Census(Reader& reader) {
  while (const Event* event = reader.next()) {
    if (events++ == 0) first_event_ns = event->time_ns;
    count(*event);
    advisor.see(*event);
    const auto [pool, account] = apply(*event);
    if (!pool) continue;
    pool->peak_reserved = std::max(pool->peak_reserved, pool->now.reserved);
    pool->peak_evicted = std::max(pool->peak_evicted, pool->now.evicted);
    pool->peak_in_graphs = std::max(pool->peak_in_graphs, pool->now.in_graphs);
    if (!account) continue;
    account->peak_bytes = std::max(account->peak_bytes, account->live.bytes);
    pool->allocations += event->type == Type::allocate;
    account->allocations += event->type == Type::allocate;
    if (pool->live.bytes > pool->peak_live) {
      pool->peak_live = pool->live.bytes;
      pool->peak_ns = event->time_ns;
      pool->peak_event = events;
    }
  }
  choose_bands();
  draw(reader);
}

Pool& Census::pool_of(const Event& event) {
  Pool& pool = pools[pool_key(event)];
  pool.device = event.device;
  pool.kind = event.kind;
  return pool;
}

Census::Change Census::change(const Block& block, uint64_t new_bytes, int blocks) {
  Pool& pool = pools[block.pool];
  Account& account = pool.accounts[block.label];
  const uint64_t growth = new_bytes - block.bytes;
  for (Holding* holding : {&pool.live, &account.live}) {
    holding->bytes += growth;
    holding->blocks += static_cast<uint64_t>(blocks);
  }
  pool.now.live = pool.live.bytes;
  pool.now.bands[account.band] += growth;
  return {&pool, &account};
}

Census::Change Census::apply(const Event& event) {
  graphs_.see(event);
  Change change = apply_to_blocks(event);
  if (event.type == Type::evicted || event.type == Type::graph_gone) change.pool = &pool_of(event);
  if (event.type == Type::evicted) change.pool->now.evicted = event.bytes;
  if (change.pool && change.pool->kind == GPUMEM_KIND_DEVICE)
    change.pool->now.in_graphs = graphs_.bytes_on(change.pool->device);
  return change;
}

Census::Change Census::apply_to_blocks(const Event& event) {
  if (event.type == Type::reserved) {
    Pool& pool = pool_of(event);
    pool.now.reserved = event.bytes;
    if (event.flags & trace::kOlderThanTrace) pool.older_bytes = event.bytes;
    return {&pool, nullptr};
  }
  if (event.type == Type::allocate) {
    pool_of(event);
    const auto [entry, is_new] = blocks_.try_emplace(event.address);
    Block& block = entry->second;
    // A block that went with its context has no free.
    if (!is_new) change(block, 0, -1);
    block = {event.bytes, pool_key(event), event.label};
    return change({0, block.pool, block.label}, event.bytes, 1);
  }
  if (event.type != Type::free && event.type != Type::resize) return {};
  const auto found = blocks_.find(event.address);
  if (found == blocks_.end()) {
    unmatched_frees += event.type == Type::free;
    return {};
  }
  const Block block = found->second;
  if (event.type == Type::resize) return change(block, found->second.bytes = event.bytes, 0);
  blocks_.erase(found);
  return change(block, 0, -1);
}

void Census::count_region(const Event& event) {
  using Action = trace::RegionAction;
  const auto action = static_cast<Action>(event.flags);
  if (action == Action::allocate) return;
  RegionGroup& group = regions[event.label];
  group.created += action == Action::create;
  group.acquires += action == Action::acquire || action == Action::acquire_read_only;
  if (action != Action::left && action != Action::returned) return;
  Moves& moves = action == Action::left ? group.out : group.back;
  moves = {moves.count + 1, moves.copied_bytes + event.bytes, moves.ns + event.extra};
}

void Census::count(const Event& event) {
  if (event.type == Type::region) count_region(event);
  if (event.type == Type::finding && findings++ < kMostFindings) first_findings.push_back(event);
  if (event.type == Type::wait) {
    Waits& kind = waits[event.flags & trace::kForDevice ? 2 : event.flags & trace::kForEvent];
    ++kind.calls;
    kind.ns += event.extra;
  }
  if (event.type != Type::copy) return;
  const size_t size_class = event.bytes < kSmallCopy ? 0 : event.bytes < 4 * internal::MiB ? 1 : 2;
  Copies& group = copies[event.kind - 1U][size_class];
  ++group.calls;
  group.bytes += event.bytes;
  if (event.flags & trace::kAwaited) {
    group.awaited_bytes += event.bytes;
    group.awaited_ns += event.extra;
  }
}

void Census::choose_bands() {
  for (auto& [key, pool] : pools) {
    if (pool.allocations || pool.peak_reserved) largest_pools.push_back(&pool);
  }
  std::stable_sort(largest_pools.begin(), largest_pools.end(),
                   [](const Pool* a, const Pool* b) { return a->peak_live > b->peak_live; });
  largest_pools.resize(std::min(largest_pools.size(), kMostPools));

  for (Pool* pool : largest_pools) {
    std::vector<uint32_t>& labels = pool->banded_labels;
    for (auto& [label, account] : pool->accounts) {
      labels.push_back(label);
      account.band = kBands - 1;
    }
    std::stable_sort(labels.begin(), labels.end(), [&](uint32_t a, uint32_t b) {
      return pool->accounts[a].peak_bytes > pool->accounts[b].peak_bytes;
    });
    if (labels.size() > kBands) labels.resize(kBands - 1);
    for (size_t band = 0; band < labels.size(); ++band) pool->accounts[labels[band]].band = band;
  }
}

void Census::draw(Reader& reader) {
  const double slices_per_ns =
      kSlices / (static_cast<double>(reader.duration_ns() - first_event_ns) + 1);
  blocks_.clear();
  graphs_ = {};
  unmatched_frees = 0;
  for (auto& [key, pool] : pools) {
    pool.live = {};
    pool.now = {};
    for (auto& [label, account] : pool.accounts) account.live = {};
  }

  reader.rewind();
  size_t slice = SIZE_MAX;
  for (uint64_t number = 1; const Event* event = reader.next(); ++number) {
    const auto reached = static_cast<size_t>(
        std::min(static_cast<double>(event->time_ns - first_event_ns) * slices_per_ns,
                 static_cast<double>(kSlices - 1)));
    if (reached != slice) {
      slice = reached;
      for (Pool* pool : largest_pools) extend_timeline(*pool, slice + 1);
    }
    Pool* const pool = apply(*event).pool;
    if (!pool || pool->timeline.empty()) continue;
    Sample& sample = pool->timeline.back();
    const Sample before = sample;
    if (pool->now.live > sample.live) sample = pool->now;
    for (const auto figure : {&Sample::reserved, &Sample::evicted, &Sample::in_graphs})
      sample.*figure = std::max(before.*figure, pool->now.*figure);
    if (number != pool->peak_event) continue;
    for (auto& [label, account] : pool->accounts) account.at_peak = account.live;
  }
  for (Pool* pool : largest_pools) extend_timeline(*pool, kSlices);
}

}  // namespace gpumem::command
