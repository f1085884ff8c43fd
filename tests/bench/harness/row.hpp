// A row is one target, the figures that test it, and the verdict.
#pragma once

#include <functional>
#include <future>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace bench {

// What one contender scored; less is better. An absent peer has no value.
struct Figure {
  std::string contender;
  std::optional<double> value;
  // Workloads report these beside their median.
  std::optional<double> p99 = {};
  std::optional<double> reserved_per_live = {};  // Peak over peak.
  size_t samples = 0;
  std::string remark = {};  // Why the value is missing or incomplete.
};

// The first is gpumem's.
using Figures = std::vector<Figure>;

// The name of the release that --baseline loads. It is no peer: a target must name it to face it.
constexpr const char* kEarlier = "earlier gpumem";

struct Target {
  enum class Kind { kSpeedUp, kCeiling };
  Kind kind;
  double bound;
  std::vector<std::string> against;  // The best of these is the baseline; if empty, of all peers.
  double slack;                      // Trailing the baseline by no more than this also passes.
};

// The baseline's figure over gpumem's must reach `bound`.
inline Target speed_up(double bound, std::vector<std::string> against = {}, double slack = 0) {
  return {Target::Kind::kSpeedUp, bound, std::move(against), slack};
}

// gpumem's figure over the baseline's must not pass `bound`.
inline Target ceiling(double bound, std::vector<std::string> against = {}) {
  return {Target::Kind::kCeiling, bound, std::move(against), 0};
}

enum class Unit { kNanoseconds, kBytes, kCount };

struct Row {
  std::string name;
  Target target;
  std::function<Figures()> measure;
  Unit unit = Unit::kNanoseconds;
  size_t bytes_moved = 0;  // If set, times are shown as rates too.
  bool slow = false;       // Runs only on request.
};

using Rows = std::vector<Row>;

// Thrown by a measurement that this machine cannot make.
struct NotRun : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Verdict { kMet, kMissed, kNotRun, kFailed };
const char* verdict_name(Verdict verdict);

struct Result {
  const Row* row = nullptr;
  Verdict verdict = Verdict::kNotRun;
  Figures figures;
  std::string baseline;
  std::optional<double> ratio;
  std::string note;
  double seconds = 0;
};

// Measures and judges. An error or wrong data fails this row alone.
Result run(const Row& row);

// Lets several rows judge one measurement, which is made when the first of them runs.
template <class Measure>
auto shared(Measure measure) {
  return [outcome = std::async(std::launch::deferred, measure).share()] { return outcome.get(); };
}

}  // namespace bench
