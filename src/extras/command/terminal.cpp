// The summary as text.
#include <ctime>
#include <iomanip>

#include "extras/command/summary.hpp"
#include "extras/command/words.hpp"

namespace gpumem::command {
namespace {

std::string text(const Json& object, const char* key) { return object.at(key); }
uint64_t number(const Json& object, const char* key) { return object.at(key); }

void print_holders(const char* title, const Json& holders, std::ostream& out) {
  constexpr size_t kMostLines = 10;
  if (!holders.empty()) out << "  " << title << '\n';
  for (size_t i = 0; i < std::min(holders.size(), kMostLines); ++i) {
    const Json& holder = holders[i];
    out << std::setw(14) << size_text(number(holder, "bytes")) << std::setw(17)
        << counted(number(holder, "blocks"), "block") << "  " << text(holder, "label") << '\n';
  }
  if (holders.size() > kMostLines) out << "    and more on the page\n";
}

void print_pool(const Json& pool, bool is_complete, std::ostream& out) {
  out << '\n'
      << text(pool, "name") << ": " << counted(number(pool, "allocations"), "allocation")
      << ", peak " << size_text(number(pool, "peak_live_bytes")) << " live at "
      << time_text(number(pool, "peak_ns")) << ", peak "
      << size_text(number(pool, "peak_reserved_bytes")) << " reserved\n";
  if (const uint64_t bytes = number(pool, "peak_evicted_bytes"))
    out << "  up to " << size_text(bytes) << " of regions was off the device\n";
  if (const uint64_t bytes = number(pool, "peak_graph_bytes"))
    out << "  up to " << size_text(bytes) << " was freed, but held by graphs\n";
  print_holders("held at the peak", pool.at("at_peak"), out);
  print_holders(is_complete ? "never freed" : "live where the trace ends", pool.at("at_end"), out);
}

void print_regions(const Json& group, std::ostream& out) {
  const auto moves = [&](const char* key, const char* noun) {
    return counted(number(group.at(key), "count"), noun) + " copied " +
           size_text(number(group.at(key), "copied_bytes"));
  };
  out << "  " << text(group, "label") << ": " << counted(number(group, "created"), "region") << ", "
      << counted(number(group, "acquires"), "acquire") << "; " << moves("evictions", "eviction")
      << ", " << moves("returns", "return") << '\n';
}

void print_copies(const Json& group, std::ostream& out) {
  const Json& rate = group.at("gb_per_s");
  out << "  " << std::left << std::setw(18) << text(group, "direction") << std::setw(16)
      << text(group, "size") << std::right << std::setw(16)
      << counted(number(group, "calls"), "call") << std::setw(12)
      << size_text(number(group, "bytes")) << std::setw(12)
      << (rate.is_null() ? "" : decimal_text(rate, " GB/s")) << '\n';
}

}  // namespace

void print_summary(const Json& summary, std::ostream& out) {
  const auto started = static_cast<std::time_t>(number(summary, "started_unix_s"));
  out << text(summary, "program") << " (process " << number(summary, "pid") << "), "
      << std::put_time(std::localtime(&started), "%F %T") << ": "
      << counted(number(summary, "events"), "event") << " in "
      << time_text(number(summary, "duration_ns")) << '\n';
  for (const Json& note : summary.at("notes")) out << note.get<std::string>() << '\n';
  for (const Json& pool : summary.at("pools")) print_pool(pool, summary.at("complete"), out);

  const auto section = [&](const char* key) -> const Json& {
    if (!summary.at(key).empty()) out << '\n' << key << '\n';
    return summary.at(key);
  };
  for (const Json& group : section("regions")) print_regions(group, out);
  for (const Json& group : section("copies")) print_copies(group, out);
  for (const Json& group : section("waits")) {
    out << "  " << counted(number(group, "calls"), "wait") << " for " << text(group, "for")
        << " took " << time_text(number(group, "ns")) << '\n';
  }
  for (const char* key : {"advice", "findings"}) {
    for (const Json& sentence : section(key)) out << "  - " << sentence.get<std::string>() << '\n';
  }
}

}  // namespace gpumem::command
