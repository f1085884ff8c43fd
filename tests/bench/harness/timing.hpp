// The measuring loop. Google Benchmark interleaves only whole repetitions, at random, and knows no
// ratios; nanobench has ratios but finishes one contender before it starts the next. On a noisy
// machine a ratio holds only if its sides alternate every few milliseconds, hence this loop.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

#include "harness/row.hpp"
#include "harness/units.hpp"

namespace bench {

inline double now_ns() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<double>(std::chrono::nanoseconds(now).count());
}

// Of all threads.
inline double process_cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

template <class Work>
double time_ns(Work&& work) {
  const double start = now_ns();
  work();
  return now_ns() - start;
}

// The mean time of `call` over about `duration_ns`, after one untimed call. A fixed time suits
// contenders a thousandfold apart, and keeps threads contending to the end.
template <class Call>
double ns_per_call(double duration_ns, Call&& call) {
  constexpr size_t kMostCallsPerClockRead = 256;
  call();
  const double start = now_ns();
  size_t calls = 0;
  double elapsed = 0;
  do {
    const size_t burst = std::min(calls / 4 + 1, kMostCallsPerClockRead);
    for (size_t i = 0; i < burst; ++i) call();
    calls += burst;
    elapsed = now_ns() - start;
  } while (elapsed < duration_ns);
  return elapsed / static_cast<double>(calls);
}

// The sample that `fraction` of the samples lie below.
double percentile(std::vector<double> samples, double fraction);
inline double median(const std::vector<double>& samples) { return percentile(samples, 0.5); }

struct Contender {
  std::string name;
  std::function<double()> round;  // Gives one sample. Empty for an absent peer.
};

// Rounds go on until there have been `rounds` of them and `budget_ns` is spent.
struct Length {
  double rounds;
  double budget_ns;
};

// The user's factor on the length of a measurement.
void set_effort(double effort);
Length with_effort(Length length);

// Calls `turn(contender, is_warm_up)` for each contender in every round, after one to warm up.
void take_turns(size_t contenders, Length length, const std::function<void(size_t, bool)>& turn);

// Each contender's median over at least three such rounds.
Figures interleave(const std::vector<Contender>& contenders, double budget_ns);

// Runs `prepare(i)` on each of `count` threads, then `measure(i)` on all at the same moment.
std::vector<double> on_threads(size_t count, const std::function<void(size_t)>& prepare,
                               const std::function<double(size_t)>& measure);

// Spreads `work(begin, end)` over the cores, in ascending pieces of `grain` out of `count`.
void parallel_for(size_t count, size_t grain, const std::function<void(size_t, size_t)>& work);

}  // namespace bench
