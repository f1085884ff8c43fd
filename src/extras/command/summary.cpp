#include "extras/command/summary.hpp"

#include <algorithm>

#include "extras/command/census.hpp"
#include "extras/command/words.hpp"
#include "trace/printable.hpp"

namespace gpumem::command {
namespace {

constexpr size_t kMostRows = 50;

// The labels for which `holding` is not empty, largest first. The last row gathers any excess.
Json holders(const Pool& pool, Holding Account::*holding, const Reader& reader) {
  std::vector<std::pair<Holding, uint32_t>> rows;
  for (const auto& [label, account] : pool.accounts) {
    if ((account.*holding).blocks) rows.emplace_back(account.*holding, label);
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.first.bytes > b.first.bytes; });
  Json list = Json::array();
  const auto add = [&](const std::string& label, Holding held) {
    list.push_back({{"label", label}, {"bytes", held.bytes}, {"blocks", held.blocks}});
  };
  Holding rest;
  for (const auto& [held, label] : rows) {
    if (list.size() < kMostRows) {
      add(reader.label(label), held);
    } else {
      rest = {rest.bytes + held.bytes, rest.blocks + held.blocks};
    }
  }
  if (rest.blocks) add('(' + counted(rows.size() - kMostRows, "more label") + ')', rest);
  return list;
}

Json timeline(const Pool& pool, const Reader& reader) {
  const auto series = [&](auto value_of) {
    std::vector<uint64_t> values(pool.timeline.size());
    std::transform(pool.timeline.begin(), pool.timeline.end(), values.begin(), value_of);
    return values;
  };
  Json bands = Json::array();
  for (size_t band = 0; band < std::min(pool.accounts.size(), kBands); ++band) {
    const bool is_own = band < pool.banded_labels.size();
    bands.push_back({{"label", is_own ? reader.label(pool.banded_labels[band])
                                      : '(' + counted(pool.accounts.size() - band, "label") + ')'},
                     {"bytes", series([&](const Sample& sample) { return sample.bands[band]; })}});
  }
  return {{"reserved", series([](const Sample& sample) { return sample.reserved; })},
          {"evicted", series([](const Sample& sample) { return sample.evicted; })},
          {"in_graphs", series([](const Sample& sample) { return sample.in_graphs; })},
          {"live", bands}};
}

Json describe(const Pool& pool, const Reader& reader) {
  return {{"name", pool_text(pool.device, pool.kind)},
          {"device", pool.device},
          {"kind", pool.kind},
          {"allocations", pool.allocations},
          {"peak_live_bytes", pool.peak_live},
          {"peak_ns", pool.peak_ns},
          {"peak_reserved_bytes", pool.peak_reserved},
          {"peak_evicted_bytes", pool.peak_evicted},
          {"peak_graph_bytes", pool.peak_in_graphs},
          {"at_peak", holders(pool, &Account::at_peak, reader)},
          {"at_end", holders(pool, &Account::live, reader)},
          {"timeline", timeline(pool, reader)}};
}

Json copies(const Census& census) {
  constexpr const char* kSizes[] = {"under 64 KiB", "64 KiB to 4 MiB", "from 4 MiB"};
  Json list = Json::array();
  for (unsigned way = 0; way < census.copies.size(); ++way) {
    for (size_t size = 0; size < std::size(kSizes); ++size) {
      const Copies& group = census.copies[way][size];
      if (group.calls == 0) continue;
      Json rate;
      if (group.awaited_ns) {
        rate = static_cast<double>(group.awaited_bytes) / static_cast<double>(group.awaited_ns);
      }
      list.push_back({{"direction", direction_text(way + 1)},
                      {"size", kSizes[size]},
                      {"calls", group.calls},
                      {"bytes", group.bytes},
                      {"gb_per_s", rate}});
    }
  }
  return list;
}

Json waits(const Census& census) {
  constexpr const char* kFor[] = {"a stream", "an event", "the whole device"};
  Json list = Json::array();
  for (size_t kind = 0; kind < std::size(kFor); ++kind) {
    const Waits& group = census.waits[kind];
    if (group.calls)
      list.push_back({{"for", kFor[kind]}, {"calls", group.calls}, {"ns", group.ns}});
  }
  return list;
}

// Those that moved most often come first.
Json regions(const Census& census, const Reader& reader) {
  std::vector<std::pair<uint32_t, RegionGroup>> groups(census.regions.begin(),
                                                       census.regions.end());
  std::stable_sort(groups.begin(), groups.end(), [](const auto& a, const auto& b) {
    return a.second.out.count > b.second.out.count;
  });
  groups.resize(std::min(groups.size(), kMostRows));
  const auto describe_moves = [](const Moves& moves) {
    return Json{{"count", moves.count}, {"copied_bytes", moves.copied_bytes}, {"ns", moves.ns}};
  };
  Json list = Json::array();
  for (const auto& [label, group] : groups) {
    list.push_back({{"label", reader.label(label)},
                    {"created", group.created},
                    {"acquires", group.acquires},
                    {"evictions", describe_moves(group.out)},
                    {"returns", describe_moves(group.back)}});
  }
  return list;
}

std::vector<std::string> findings(const Census& census, const Reader& reader) {
  std::vector<std::string> sentences;
  for (const Event& event : census.first_findings) {
    const auto fault = static_cast<trace::Fault>(event.flags);
    std::string sentence = trace::name_of(fault);
    if (fault != trace::Fault::bad_free) {
      sentence += " at offset " + std::to_string(static_cast<int64_t>(event.extra)) +
                  " of a block of " + counted(event.bytes, "byte");
    }
    if (event.label) sentence += " under \"" + reader.label(event.label) + '"';
    sentences.push_back(sentence + ", found at " + time_text(event.time_ns));
  }
  if (const uint64_t more = census.findings - sentences.size())
    sentences.push_back("and " + count_text(more) + " more");
  return sentences;
}

std::vector<std::string> advice(const Census& census, const Reader& reader) {
  constexpr uint64_t kNotableCache = 256 * internal::MiB;
  std::vector<std::string> advice = census.advisor.advice(reader);
  for (const Pool* pool : census.largest_pools) {
    if (pool->peak_reserved <
        2 * (pool->peak_live + pool->peak_in_graphs) + pool->older_bytes + kNotableCache)
      continue;
    // A pool grows only when its idle memory cannot serve, so the cache limit cannot lower a peak.
    const char* const limit =
        pool->kind == GPUMEM_KIND_PINNED ? "pinned_cache_limit" : "pending_limit";
    advice.push_back(
        "For " + pool_text(pool->device, pool->kind) + ", " + size_text(pool->peak_reserved) +
        " was reserved though at most " + size_text(pool->peak_live) +
        " was live. Freed memory serves again only once its work is known to be done: lower " +
        limit + ", or wait for streams through gpumem.");
  }
  return advice;
}

std::vector<std::string> notes(const Census& census, const Reader& reader) {
  std::vector<std::string> notes;
  if (!reader.is_complete()) {
    notes.emplace_back(
        "The trace was cut short: the program crashed or still runs, or the disk was full.");
  }
  for (const Pool* pool : census.largest_pools) {
    if (pool->older_bytes == 0) continue;
    notes.push_back("For " + pool_text(pool->device, pool->kind) + ", " +
                    size_text(pool->older_bytes) +
                    " was reserved before the trace began. Its blocks do not count as live.");
  }
  if (census.unmatched_frees) {
    notes.push_back("Left out: " + counted(census.unmatched_frees, "free") +
                    " of blocks that are older than the trace or were not live.");
  }
  if (census.largest_pools.size() == Census::kMostPools) {
    notes.push_back("Only the " + count_text(Census::kMostPools) + " largest pools are shown.");
  }
  return notes;
}

}  // namespace

Json summarise(Reader& reader) {
  const Census census(reader);
  Json pools = Json::array();
  for (const Pool* pool : census.largest_pools) pools.push_back(describe(*pool, reader));
  return {{"trace", trace::printable(reader.name())},
          {"program", reader.program()},
          {"pid", reader.process().pid},
          {"started_unix_s", reader.process().unix_ns / 1'000'000'000},
          {"duration_ns", reader.duration_ns()},
          {"first_event_ns", census.first_event_ns},
          {"events", census.events},
          {"complete", reader.is_complete()},
          {"notes", notes(census, reader)},
          {"findings", findings(census, reader)},
          {"advice", advice(census, reader)},
          {"pools", pools},
          {"regions", regions(census, reader)},
          {"copies", copies(census)},
          {"waits", waits(census)}};
}

}  // namespace gpumem::command
