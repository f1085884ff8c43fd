#include "base/amount.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/bytes.hpp"

namespace gpumem::internal {
namespace {

constexpr std::string_view kPrefixes = "kmgt";

std::optional<size_t> bytes_in_unit(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = kPrefixes.find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (power == kPrefixes.npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
    return std::nullopt;
  }
  return KiB << 10 * power;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::optional<Amount> Amount::parse(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  if (lower == "none") return none();

  const size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const char* const digits_end = lower.data() + digits;
  double number = 0;
  const auto [end, error] = std::from_chars(lower.data(), digits_end, number);
  if (error != std::errc() || end != digits_end) return std::nullopt;

  const std::string_view unit = trimmed(std::string_view(lower).substr(digits));
  if (unit == "%") return number <= 100 ? std::optional(percent(number)) : std::nullopt;
  const std::optional<size_t> scale = bytes_in_unit(unit);
  // "1.000" bytes is a thousand to some readers and one to others.
  if (!scale || (*scale == 1 && lower.find('.') != lower.npos)) return std::nullopt;
  const double bytes = std::round(number * static_cast<double>(*scale));
  if (bytes >= static_cast<double>(kAbsurdBytes)) return std::nullopt;
  return Amount(static_cast<uint64_t>(bytes));
}

std::string Amount::text() const {
  if (is_none()) return "none";
  if (is_automatic()) return "auto";
  if (is_share()) {
    const double value = std::round(static_cast<double>(word_ - kShare) * 1e8 / kWhole) / 1e6;
    char digits[32];
    return std::string(
               digits,
               std::to_chars(digits, std::end(digits), value, std::chars_format::fixed).ptr) +
           "%";
  }
  uint64_t count = word_;
  const char* unit = "";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (count == 0 || count % KiB) break;
    count /= KiB;
    unit = larger;
  }
  return std::to_string(count) + unit;
}

}  // namespace gpumem::internal
