#include "harness/table.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

#include "harness/units.hpp"

namespace bench {
namespace {

// About three significant digits, never with an exponent.
std::string number(double value) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(value < 10 ? 2 : value < 100 ? 1 : 0) << value;
  return text.str();
}

std::string quantity(double value, Unit unit) {
  if (unit == Unit::kCount) return std::to_string(static_cast<size_t>(value));
  using Names = std::array<const char*, 4>;
  const bool is_time = unit == Unit::kNanoseconds;
  const Names names = is_time ? Names{"ns", "us", "ms", "s"} : Names{"B", "KiB", "MiB", "GiB"};
  const double step = is_time ? 1000 : 1024;
  size_t scale = 0;
  for (; value >= step && scale + 1 < names.size(); ++scale) value /= step;
  return number(value) + names[scale];
}

std::string figure_text(const Figure& figure, const Result& result) {
  std::string text = (figure.contender == result.baseline ? "*" : "") + figure.contender + " ";
  const std::string remark = figure.remark.empty() ? "" : " (" + figure.remark + ")";
  if (!figure.value) return text + "not run" + remark;
  text += quantity(*figure.value, result.row->unit);
  if (result.row->bytes_moved >= MiB) {
    text += " " + number(static_cast<double>(result.row->bytes_moved) / *figure.value) + "GB/s";
  }
  if (figure.samples != 0) text += " n " + std::to_string(figure.samples);
  if (figure.p99) text += " p99 " + quantity(*figure.p99, result.row->unit);
  if (figure.reserved_per_live) text += " mem " + number(*figure.reserved_per_live);
  return text + remark;
}

std::string columns(const std::string& name, const std::string& ratio, const std::string& target,
                    const std::string& verdict) {
  std::ostringstream text;
  text << std::left << std::setw(36) << name << std::right << std::setw(6) << ratio << ' '
       << std::left << std::setw(12) << target << std::setw(8) << verdict;
  return text.str();
}

}  // namespace

std::string target_text(const Target& target) {
  std::ostringstream text;
  text << (target.kind == Target::Kind::kSpeedUp ? ">=" : "<=") << target.bound;
  if (target.slack > 0) text << '|' << target.slack / kMicrosecond << "us";
  return text.str();
}

std::string table_header() {
  return columns("row", "ratio", "target", "verdict") + "figures (* is the baseline)";
}

std::string table_line(const Result& result) {
  std::string line = columns(result.row->name, result.ratio ? number(*result.ratio) : "-",
                             target_text(result.row->target), verdict_name(result.verdict));
  const char* separator = "";
  for (const Figure& figure : result.figures) {
    line += std::exchange(separator, ", ") + figure_text(figure, result);
  }
  return result.note.empty() ? line : line + separator + result.note;
}

std::string table_summary(const std::vector<Result>& results) {
  double seconds = 0;
  for (const Result& result : results) seconds += result.seconds;
  std::ostringstream text;
  text << results.size() << " rows in " << number(seconds) << " s";
  for (Verdict verdict : {Verdict::kMet, Verdict::kMissed, Verdict::kNotRun, Verdict::kFailed}) {
    const auto has_it = [&](const Result& result) { return result.verdict == verdict; };
    text << ", " << std::count_if(results.begin(), results.end(), has_it) << ' '
         << verdict_name(verdict);
  }
  return text.str();
}

}  // namespace bench
