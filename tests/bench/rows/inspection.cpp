// What traces and labels add to a call, and how the gpumem command copes with a long trace.
#include <gpumem/debug.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/device.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

// A trace in a temporary file, from construction to stop().
class Trace {
 public:
  Trace() { check(gpumem_set_setting("trace", path.c_str())); }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() {
    stop();
    unlink(path.c_str());
    unlink(page.c_str());
  }
  static void stop() { gpumem_set_setting("trace", nullptr); }

  const std::string path = fs::temp_directory_path() / ("gpumem-" + std::to_string(getpid()));
  const std::string page = path + ".html";
};

void pair(cudaStream_t stream) {
  void* block = nullptr;
  check(gpumem_malloc(&block, 4 * KiB, stream));
  check(gpumem_free(block, stream));
}

// Long enough for the trace's buffers to fill many times over.
double call_round() {
  cudaStream_t stream = thread_stream();
  return ns_per_call(50 * kMillisecond, [&] { pair(stream); }) / 2;
}

double traced_round() {
  const Trace trace;
  return call_round();
}

Figures tracing() {
  return interleave({{"traced", traced_round}, {"off", call_round}}, 500 * kMillisecond);
}

// Labels stay on once used, so this row comes last.
Figures labelling() {
  const Figures before = interleave({{"off", call_round}}, 200 * kMillisecond);
  check(gpumem_push_label("benchmark"));
  const Figures after = interleave({{"labelled", call_round}}, 200 * kMillisecond);
  check(gpumem_pop_label());
  return {after.front(), before.front()};
}

struct ReportCost {
  double ns;
  double memory_bytes;
  double page_bytes;
};

// Zero once the process has ended. wait4's figure would include its parent's memory.
double peak_resident_bytes(pid_t process) {
  const std::string peak = system_fact("/proc/" + std::to_string(process) + "/status", "VmHWM");
  return std::strtod(peak.c_str(), nullptr) * KiB;
}

ReportCost report_on(size_t events) {
  std::string command = fs::read_symlink("/proc/self/exe").parent_path() / "../../gpumem";
  if (!fs::exists(command)) throw NotRun("the gpumem command is not built");
  const Trace trace;
  cudaStream_t stream = thread_stream();
  std::vector<void*> live(100'000);
  for (size_t i = 0; i < events / 2; ++i) {
    void*& block = live[i * 7919 % live.size()];
    check(gpumem_free(block, stream));
    check(gpumem_malloc(&block, 256 * (1 + i % 13), stream));
  }
  for (void* block : live) check(gpumem_free(block, stream));
  Trace::stop();

  std::string words[] = {"sh", "-c", R"(exec "$0" report "$1" >/dev/null 2>&1)", command,
                         trace.path};
  char* arguments[std::size(words) + 1] = {};
  for (size_t i = 0; i < std::size(words); ++i) arguments[i] = words[i].data();
  int status = -1;
  double memory_bytes = 0;
  const double ns = time_ns([&] {
    pid_t child = 0;
    if (posix_spawnp(&child, "sh", nullptr, nullptr, arguments, environ) != 0) return;
    while (waitpid(child, &status, WNOHANG) == 0) {
      memory_bytes = std::max(memory_bytes, peak_resident_bytes(child));
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  require(status == 0, "gpumem report failed");
  return {ns, memory_bytes, static_cast<double>(fs::file_size(trace.page))};
}

}  // namespace

void add_inspection_rows(Rows& rows) {
  rows.push_back({"inspect/traced-call", speed_up(1, {}, 150), tracing});

  const auto longest = shared([] { return report_on(10'000'000); });
  const auto add_slow = [&](const char* name, double bound, Unit unit, auto measure) {
    rows.push_back({name, ceiling(bound), measure, unit, 0, true});
  };
  add_slow("inspect/report-time", 1, Unit::kNanoseconds, [=] {
    return Figures{{"10 million events", longest().ns}, {"allowed", 20e9}};
  });
  add_slow("inspect/report-growth", 1.25, Unit::kNanoseconds, [=] {
    return Figures{{"10 million events", longest().ns},
                   {"4 x 2.5 million", 4 * report_on(2'500'000).ns}};
  });
  add_slow("inspect/report-memory", 1, Unit::kBytes, [=] {
    if (longest().memory_bytes == 0) throw NotRun("this system's /proc gives no peak memory");
    return Figures{{"10 million events", longest().memory_bytes}, {"allowed", GiB}};
  });
  add_slow("inspect/report-page", 1, Unit::kBytes, [=] {
    return Figures{{"10 million events", longest().page_bytes}, {"allowed", 5e6}};
  });

  rows.push_back({"inspect/labelled-call", speed_up(1, {}, 150), labelling});
}

}  // namespace bench
