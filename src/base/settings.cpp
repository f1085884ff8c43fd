#include "base/settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <utility>
#include <vector>

#include "base/bytes.hpp"

namespace gpumem::internal {
namespace {

enum class Form : uint8_t { choice, toggle, number, size, amount, amount_or_auto, path };

struct Definition {
  const char* name;
  const char* fallback;
  Form form;
  bool shapes_backend;
  std::array<const char*, 3> choices = {};
  uint64_t least = 0;
  uint64_t most = 0;
};

constexpr Definition kDefinitions[] = {
    {"backend", "cuda", Form::choice, true, {"cuda", "host", "auto"}},
    {"segment_source", "mapped", Form::choice, true, {"mapped", "cudamalloc", "auto"}},
    {"memory_limit", "none", Form::amount, false},
    {"cache_limit", "25%", Form::amount, false},
    {"pending_limit", "auto", Form::amount_or_auto, false},
    {"pinned_limit", "75%", Form::amount, false},
    {"pinned_cache_limit", "2GiB", Form::amount, false},
    {"copy_threads", "12", Form::number, true, {}, 0, 64},
    {"host_devices", "1", Form::number, true, {}, 1, 64},
    {"host_device_memory", "8GiB", Form::size, true, {}, kHugePage, 1024 * GiB},
    {"debug", "off", Form::toggle, true},
    {"debug_quarantine", "256MiB", Form::size, false, {}, 0, 1024 * GiB},
    {"trace", "none", Form::path, false},
    {"graph_reuse", "on", Form::toggle, false},
    {"copy_spin_us", "0", Form::number, false, {}, 0, 10'000'000},
    {"debug_exit_code", "0", Form::number, true, {}, 0, 255},
};
static_assert(std::size(kDefinitions) == static_cast<size_t>(Setting::count));

constexpr auto kSourceIndex = static_cast<size_t>(Setting::segment_source);
constexpr size_t kLongestValue = 256;
// With a process id added, it is still under PATH_MAX.
constexpr size_t kLongestPath = 4000;

// Users' text in a message: shortened, and with control characters made visible.
std::string quoted(std::string_view text) {
  constexpr size_t kShown = 40;
  std::string shown(text.substr(0, kShown));
  for (char& c : shown) c = c >= ' ' && c <= '~' ? c : '?';
  return '"' + shown + (text.size() > kShown ? "...\"" : "\"");
}

std::string forms_of(const Definition& setting) {
  switch (setting.form) {
    case Form::choice: {
      std::string forms = "one of";
      for (const char* choice : setting.choices) forms += choice ? std::string(" ") + choice : "";
      return forms;
    }
    case Form::toggle:
      return "on or off";
    case Form::path:
      return "the name of a file, without quotes and of under 4000 bytes, or none";
    case Form::number:
      return "a whole number from " + std::to_string(setting.least) + " to " +
             std::to_string(setting.most);
    case Form::size:
      return "a size such as 4GiB, 4G or 1.5g, from " + Amount(setting.least).text() + " to " +
             Amount(setting.most).text();
    case Form::amount_or_auto:
      return "a size such as 4GiB, 4G, 1.5g or 4096, a share up to 100%, none, or auto";
    case Form::amount:
      break;
  }
  return "a size such as 4GiB, 4G, 1.5g or 4096, a share up to 100%, or none";
}

bool means_on(const std::string& word) {
  return word == "on" || word == "1" || word == "true" || word == "yes";
}

bool means_off(const std::string& word) {
  return word == "off" || word == "0" || word == "false" || word == "no";
}

// A switch, or a name in the quotes of a .env file, is not the name that was meant.
bool is_path(std::string_view text) {
  if (text.size() >= kLongestPath) return false;
  const std::string word = lower_case(trimmed(text));
  return !means_on(word) && word.find_first_of("\"'") != 0;
}

std::optional<uint64_t> try_parse(const Definition& setting, std::string_view text) {
  if (setting.form == Form::path) return is_path(text) ? std::optional(0) : std::nullopt;
  if (text.size() > kLongestValue) return std::nullopt;
  const std::string value = lower_case(trimmed(text));
  if (setting.form == Form::toggle) {
    if (!means_on(value) && !means_off(value)) return std::nullopt;
    return means_on(value);
  }
  if (setting.form == Form::choice) {
    for (size_t i = 0; i < setting.choices.size(); ++i) {
      if (setting.choices[i] && value == setting.choices[i]) return i;
    }
    return std::nullopt;
  }
  if (setting.form == Form::amount_or_auto && value == "auto") return Amount::automatic().word();
  uint64_t word = 0;
  if (setting.form == Form::number) {
    const char* const last = value.data() + value.size();
    const auto [end, error] = std::from_chars(value.data(), last, word);
    if (error != std::errc() || end != last) return std::nullopt;
  } else {
    const std::optional<Amount> amount = Amount::parse(value);
    if (!amount) return std::nullopt;
    word = amount->word();
    if (setting.form != Form::size) return word;
  }
  return word >= setting.least && word <= setting.most ? std::optional(word) : std::nullopt;
}

uint64_t parse(const Definition& setting, std::string_view name, std::string_view text) {
  if (const std::optional<uint64_t> word = try_parse(setting, text)) return *word;
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s cannot be %s; it takes %s", std::string(name).c_str(),
       quoted(text).c_str(), forms_of(setting).c_str());
}

constexpr std::string_view kPrefix = "gpumem_";

std::string bare_name(std::string_view name) {
  const std::string lower = lower_case(trimmed(name.substr(0, kLongestValue)));
  return lower.rfind(kPrefix, 0) == 0 ? lower.substr(kPrefix.size()) : lower;
}

size_t index_of(std::string_view name) {
  const std::string bare = bare_name(name);
  std::string known;
  for (size_t i = 0; i < std::size(kDefinitions); ++i) {
    if (bare == kDefinitions[i].name) return i;
    known += std::string(" ") + kDefinitions[i].name;
  }
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s is not a setting; the settings are%s",
       quoted(name).c_str(), known.c_str());
}

// How many letters must be added, dropped or replaced to turn one word into the other.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != b[i - 1])});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

// Other programs have variables that start with GPUMEM_ too. Two edits cover two swapped letters.
bool is_near_a_setting(const std::string& bare) {
  return std::any_of(std::begin(kDefinitions), std::end(kDefinitions),
                     [&](const Definition& each) { return edit_distance(bare, each.name) <= 2; });
}

}  // namespace

Settings::Settings() {
  for (size_t i = 0; i < kCount; ++i) {
    words_[i] = parse(kDefinitions[i], kDefinitions[i].name, kDefinitions[i].fallback);
  }
}

void Settings::set(std::string_view name, const char* value) {
  const size_t index = index_of(name);
  const Definition& setting = kDefinitions[index];
  const uint64_t word = parse(setting, setting.name, value ? value : setting.fallback);
  if (frozen_ && setting.shapes_backend && word != words_[index]) {
    fail(GPUMEM_ERROR_INVALID_STATE, "%s is fixed at %s; set it before gpumem first uses a device",
         setting.name, text_of(name).c_str());
  }
  if (setting.form == Form::path) trace_path_ = parse_path(value);
  words_[index] = word;
  set_by_call_[index] = true;
  is_chosen_[index] = value != nullptr;
  follow_debug_mode();
}

void Settings::follow_debug_mode() {
  if (frozen_) return;
  // An exit code without debug mode would be a check that cannot fail.
  if (!is_chosen(Setting::debug))
    words_[static_cast<size_t>(Setting::debug)] = get<int>(Setting::debug_exit_code) != 0;
  // Only in segments from cudaMalloc can compute-sanitizer be told about blocks.
  if (is_chosen_[kSourceIndex]) return;
  words_[kSourceIndex] = static_cast<uint64_t>(
      get<bool>(Setting::debug) ? SegmentSource::cuda_malloc : SegmentSource::mapped);
}

Setting Settings::named(std::string_view name) { return static_cast<Setting>(index_of(name)); }

std::string Settings::parse_path(const char* value) {
  const std::string_view path = trimmed(value ? value : "");
  parse(kDefinitions[static_cast<size_t>(Setting::trace)], "trace", path);
  const std::string word = lower_case(path);
  return std::string(word == "none" || means_off(word) ? "" : path);
}

std::string Settings::text_of(std::string_view name) const {
  const size_t index = index_of(name);
  const Definition& setting = kDefinitions[index];
  const uint64_t word = words_[index];
  if (setting.form == Form::choice) return setting.choices[word];
  if (setting.form == Form::toggle) return word ? "on" : "off";
  if (setting.form == Form::path) return trace_path_.empty() ? "none" : trace_path_;
  return setting.form == Form::number ? std::to_string(word) : Amount(word).text();
}

const char* Settings::name_at(size_t index) {
  return index < kCount ? kDefinitions[index].name : nullptr;
}

void Settings::read_environment(const std::vector<std::string>& environment) {
  if (frozen_) return;
  for (const std::string_view entry : environment) {
    const size_t equals = entry.find('=');
    if (equals == entry.npos || lower_case(entry.substr(0, kPrefix.size())) != kPrefix) continue;
    const std::string_view name = entry.substr(0, equals);
    const std::string_view value = entry.substr(equals + 1);
    if (!is_near_a_setting(bare_name(name)) || trimmed(value).empty()) continue;
    const size_t index = index_of(name);
    if (set_by_call_[index]) continue;
    words_[index] = parse(kDefinitions[index], name, value);
    if (kDefinitions[index].form == Form::path)
      trace_path_ = parse_path(std::string(value).c_str());
    is_chosen_[index] = true;
  }
  follow_debug_mode();
}

}  // namespace gpumem::internal
