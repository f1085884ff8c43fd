#include "harness/row.hpp"

#include <algorithm>

#include "harness/timing.hpp"

namespace bench {
namespace {

bool counts_as_baseline(const Target& target, const Figure& figure) {
  if (target.against.empty()) return figure.contender != kEarlier;
  return std::count(target.against.begin(), target.against.end(), figure.contender) != 0;
}

void judge(const Target& target, Result& result) {
  const double own = result.figures.at(0).value.value();
  std::optional<double> best;
  for (auto peer = result.figures.begin() + 1; peer != result.figures.end(); ++peer) {
    if (!counts_as_baseline(target, *peer)) continue;
    if (!peer->value) {
      result.note = "a baseline is absent";
    } else if (!best || *peer->value < *best) {
      best = peer->value;
      result.baseline = peer->contender;
    }
  }
  if (!best) return;

  const bool is_speed_up = target.kind == Target::Kind::kSpeedUp;
  // A ceiling of zero, as on refusals, has a verdict but no ratio.
  if (*best != 0) result.ratio = is_speed_up ? *best / own : own / *best;
  // The absent peer might have been the best, so the ratio stands without a verdict.
  if (!result.note.empty()) return;
  const bool within_bound = is_speed_up ? *best >= target.bound * own : own <= target.bound * *best;
  const bool within_slack = target.slack > 0 && own - *best <= target.slack;
  result.verdict = within_bound || within_slack ? Verdict::kMet : Verdict::kMissed;
}

}  // namespace

const char* verdict_name(Verdict verdict) {
  switch (verdict) {
    case Verdict::kMet:
      return "met";
    case Verdict::kMissed:
      return "missed";
    case Verdict::kNotRun:
      return "not run";
    case Verdict::kFailed:
      break;
  }
  return "failed";
}

Result run(const Row& row) {
  Result result;
  result.row = &row;
  const double start = now_ns();
  try {
    result.figures = row.measure();
    judge(row.target, result);
  } catch (const NotRun& reason) {
    result.note = reason.what();
  } catch (const std::exception& error) {
    result.verdict = Verdict::kFailed;
    result.note = error.what();
  }
  result.seconds = (now_ns() - start) / 1e9;
  return result;
}

}  // namespace bench
