#include "trace/holdings.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "trace/printable.hpp"

namespace gpumem::internal {

Holdings& holdings() {
  static auto* const all = new Holdings;
  return *all;
}

const char* label_of_block(Address block) {
  const LabelId label = is_watched(kLabelWatcher) ? holdings().label_of(block) : 0;
  return label ? label_text(label).c_str() : nullptr;
}

std::string labelled(const char* label) {
  return label ? std::string(", labelled \"") + label + '"' : "";
}

void Holdings::change(Account& account, size_t old_bytes, size_t new_bytes, int blocks) {
  const std::lock_guard guard(account.lock);
  gpumem_label_stats_t& figures = account.figures;
  figures.live_bytes += new_bytes - old_bytes;
  figures.peak_live_bytes = std::max(figures.peak_live_bytes, figures.live_bytes);
  figures.live_blocks += static_cast<uint64_t>(blocks);
  figures.allocations += blocks > 0;
  // Under the account's lock, so rank_changed() cannot follow the link before it is set.
  if (!std::exchange(account.has_changed, true)) account.next_changed = changed_.exchange(&account);
}

void Holdings::rank_changed() {
  for (Account* next = changed_.exchange(nullptr); next;) {
    Account& account = *next;
    std::unique_lock guard(account.lock);
    const gpumem_label_stats_t figures = account.figures;
    account.has_changed = false;
    next = account.next_changed;
    guard.unlock();

    Ranking& ranking = *account.ranking;
    auto place = ranking.holders.extract({account.ranked_bytes, account.label});
    place.value().first = figures.live_bytes;
    ranking.holders.insert(std::move(place));
    ranking.bytes += figures.live_bytes - std::exchange(account.ranked_bytes, figures.live_bytes);
    ranking.blocks +=
        figures.live_blocks - std::exchange(account.ranked_blocks, figures.live_blocks);
  }
}

gpumem_label_stats_t Holdings::Account::read() {
  const std::lock_guard guard(lock);
  return figures;
}

// By the huge page, so that a stream's blocks tend to stay in shards of their own.
Holdings::Shard& Holdings::shard_of(Address block) {
  return shards_[block / kHugePage % std::size(shards_)];
}

Holdings::Account& Holdings::account_for(Key key) {
  thread_local struct {
    Key key;
    Account* account;
  } recent;
  if (!recent.account || recent.key < key || key < recent.key) {
    const std::lock_guard lock(mutex_);
    Account& account = accounts_[key];
    if (!account.ranking) {
      // Its place is made now, so that rank_changed() allocates nothing and cannot fail midway.
      Ranking& ranking = rankings_[{key.device, key.kind}];
      ranking.holders.emplace(0, key.label);
      account.label = key.label;
      account.ranking = &ranking;
    }
    recent = {key, &account};
  }
  return *recent.account;
}

void Holdings::add(const trace::Event& allocation) noexcept {
  if (!allocation.label) return;
  try {
    Account& account = account_for({allocation.device, allocation.kind, allocation.label});
    Shard& shard = shard_of(allocation.address);
    const std::lock_guard lock(shard.lock);
    Held& held = shard.blocks[allocation.address];
    // A block that went with its context was never freed.
    if (held.account) change(*held.account, held.bytes, 0, -1);
    held = {&account, allocation.bytes};
    change(account, 0, allocation.bytes, 1);
  } catch (const std::bad_alloc&) {
  }
}

void Holdings::resize(Address block, size_t bytes) noexcept {
  Shard& shard = shard_of(block);
  const std::lock_guard lock(shard.lock);
  const auto found = shard.blocks.find(block);
  if (found == shard.blocks.end()) return;
  change(*found->second.account, found->second.bytes, bytes, 0);
  found->second.bytes = bytes;
}

LabelId Holdings::remove(Address block) noexcept {
  Shard& shard = shard_of(block);
  const std::lock_guard lock(shard.lock);
  const auto entry = shard.blocks.extract(block);
  if (!entry) return 0;
  change(*entry.mapped().account, entry.mapped().bytes, 0, -1);
  return entry.mapped().account->label;
}

LabelId Holdings::label_of(Address block) {
  Shard& shard = shard_of(block);
  const std::lock_guard lock(shard.lock);
  const auto found = shard.blocks.find(block);
  return found == shard.blocks.end() ? 0 : found->second.account->label;
}

gpumem_label_stats_t Holdings::stats(LabelId label, Kind kind, int device) {
  const std::lock_guard lock(mutex_);
  const auto found = accounts_.find({device, kind, label});
  return found == accounts_.end() ? gpumem_label_stats_t{} : found->second.read();
}

void Holdings::reset_peaks(int device) {
  const std::lock_guard lock(mutex_);
  for (auto& [key, account] : accounts_) {
    const std::lock_guard guard(account.lock);
    if (key.device == device) account.figures.peak_live_bytes = account.figures.live_bytes;
  }
}

std::string Holdings::largest_holders(Kind kind, int device, size_t live_bytes) {
  constexpr size_t kNamed = 3;
  constexpr size_t kShownBytes = 80;
  // `live_bytes` includes each block's rounding and, in debug mode, its guards.
  constexpr size_t kOverhead = 768;
  std::vector<std::pair<size_t, LabelId>> holders;
  size_t accounted = 0;
  {
    const std::lock_guard lock(mutex_);
    rank_changed();
    const Ranking& ranking = rankings_[{device, kind}];
    for (const auto& holder : ranking.holders) {
      if (holder.first == 0 || holders.size() == kNamed) break;
      holders.push_back(holder);
    }
    accounted = ranking.bytes + ranking.blocks * kOverhead;
  }
  if (!holders.empty() && live_bytes > accounted) holders.emplace_back(live_bytes - accounted, 0);
  std::sort(holders.rbegin(), holders.rend());
  holders.resize(std::min(holders.size(), kNamed));
  std::string list;
  for (const auto& [live, label] : holders) {
    const std::string text = label ? label_text(label) : "(no label)";
    list += list.empty() ? "; the largest holders are \"" : ", \"";
    list += trace::printable(text.substr(0, kShownBytes));
    list += text.size() > kShownBytes ? "...\" " : "\" ";
    list += Readable(live).c_str();
  }
  return list;
}

}  // namespace gpumem::internal
