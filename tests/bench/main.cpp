// gpumem_bench: picks the rows, runs them and reports.
#include <CLI/CLI.hpp>
#include <iostream>
#include <regex>

#include "harness/json_report.hpp"
#include "harness/table.hpp"
#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/device.hpp"
#include "support/library.hpp"

namespace bench {
namespace {

constexpr const char* kMethod = R"(Method:
  gpumem and its peers take turns in one process, in shuffled order, on streams
  made by CUDA. A figure is the median of at least three rounds after a warm-up.
  Host buffers rotate through 2 GiB or more, so no CPU cache holds them. The
  last copy of every round is verified by a checksum of both ends.

  A target of >=3 asks for three times the speed of the baseline, which is the
  best of the peers that the target names. With |1us, trailing it by a
  microsecond passes too. A target of <=2 caps the first figure over the second.
  "keep-all" is cudaMallocAsync with its release threshold at the maximum.

  In the size sweep, "busy" is back to back, "asleep" gives every contender a
  3 ms pause before each copy, and "threads" copies on eight threads at once.

  The workloads (lidar, mapping, optics, solver, rays) give every contender the
  same kernels and waits. "n" counts the samples, "p99" is their 99th
  percentile, and "mem" is peak reserved over peak live bytes.

  The memory rows run one contender after another. Their "bound" on peak
  reserved memory is 1.25 times the peak of live bytes, plus 64 MiB, plus 256 KiB
  for each stream. "any-stream" may reserve 256 MiB, and "unused" is the part of
  a limit that could not be made live, which may be 2%. Rows that end in
  "refusals" count the requests refused under a limit that they fit in. A peer
  gets a second, times the effort; one that is "cut short" might have reached a
  higher figure. The rows of random large blocks run their contenders in
  sequence too, as the device cannot hold them all.

  In a step file, a line "+N" allocates N bytes, and "-K" frees the K-th block
  allocated, counted from zero. It is replayed twice on one stream. With a
  factor, it must also fit under a limit of that many times its live peak.

  The library of --baseline is loaded beside the one under test, and shown as
  "earlier gpumem". It never counts as a peer. The rows "baseline/..." hold each
  workload to its speed, and are "not run" without it.

  RMM and PyTorch take part if their modules lie beside this program. To build
  those, set the CMake variable GPUMEM_BENCH_SITE_PACKAGES to a folder where pip
  has put librmm-cu13 (26.10) or torch. A row that needs an absent peer is "not
  run".

Exit status: 0 even if targets are missed; 1 after an error or wrong data, or
with no GPU.)";

struct Options {
  std::string filter;
  std::string json_path;
  std::string baseline_path;
  std::vector<std::string> step_files;
  double effort = 1;
  bool slow = false;
  bool list = false;
  bool misses_only = false;
  bool first_call = false;
  bool first_gibibyte = false;
};

Rows chosen_rows(const Options& options) {
  Rows rows;
  add_allocation_rows(rows);
  add_stream_scaling_rows(rows);
  add_large_block_rows(rows);
  add_memory_rows(rows, options.step_files);
  add_copy_rows(rows);
  add_paced_rows(rows);
  add_file_rows(rows);
  add_batch_rows(rows);
  add_kind_rows(rows);
  add_region_rows(rows);
  add_footprint_rows(rows);
  add_start_up_rows(rows);
  add_overlap_rows(rows);
  add_workload_rows(rows);
  add_baseline_rows(rows);
  add_inspection_rows(rows);

  const std::regex filter(options.filter);
  const auto unwanted = [&](const Row& row) {
    return (row.slow && !options.slow) || !std::regex_search(row.name, filter);
  };
  rows.erase(std::remove_if(rows.begin(), rows.end(), unwanted), rows.end());
  require(!rows.empty(), "no row matches; see --list and --slow");
  return rows;
}

std::string group_of(const Row& row) { return row.name.substr(0, row.name.find('/')); }

int run_rows(const Rows& rows, const Options& options, const std::string& command) {
  const Facts machine = open_device();
  set_effort(options.effort);
  std::vector<Result> results;
  const auto save = [&] {
    if (!options.json_path.empty()) write_json(options.json_path, command, machine, results);
  };

  std::cout << machine.front().second << '\n' << table_header() << std::endl;
  int exit_status = 0;
  for (const Row& row : rows) {
    save();  // A bad path shows at once, and a run that is cut short keeps its finished rows.
    if (results.empty() || group_of(row) != group_of(*results.back().row)) start_afresh();
    const Result& result = results.emplace_back(run(row));
    if (result.verdict == Verdict::kFailed) exit_status = 1;
    if (result.verdict != Verdict::kMet || !options.misses_only) {
      std::cout << table_line(result) << std::endl;
    }
  }
  save();
  std::cout << table_summary(results) << std::endl;
  return exit_status;
}

int run_command(int argc, char** argv) {
  Options options;
  CLI::App app("Measures gpumem against its peers on the first GPU.", "gpumem_bench");
  app.footer(kMethod);
  app.add_option("-f,--filter", options.filter, "Only rows whose name has a match of this regex");
  app.add_option("-j,--json", options.json_path, "Also write the results to this file");
  app.add_option("-e,--effort", options.effort, "Multiply the rounds, for steadier figures")
      ->check(CLI::Range(0.1, 1000.0));
  app.add_option("-b,--baseline", options.baseline_path, "Also measure this earlier libgpumem.so")
      ->check(CLI::ExistingFile);
  app.add_option("--steps", options.step_files, "Add memory rows for this step file; repeatable")
      ->type_name("FILE[:LIMIT_FACTOR]");
  app.add_flag("-s,--slow", options.slow, "Include the largest cases, which take minutes");
  app.add_flag("-l,--list", options.list, "List the rows and their targets; needs no GPU");
  app.add_flag("-m,--misses", options.misses_only, "Print only the rows that were not met");
  app.add_flag(kFirstCallFlag, options.first_call)->group("");
  app.add_flag(kFirstGibibyteFlag, options.first_gibibyte)->group("");
  CLI11_PARSE(app, argc, argv);

  if (!options.baseline_path.empty()) load_earlier_library(options.baseline_path);
  if (options.first_gibibyte) {
    print_first_gibibyte_ns();
    return 0;
  }
  if (options.first_call) {
    print_first_call_ns();
    return 0;
  }
  const Rows rows = chosen_rows(options);
  if (options.list) {
    for (const Row& row : rows) std::cout << row.name << ' ' << target_text(row.target) << '\n';
    return 0;
  }
  std::string command = "gpumem_bench";
  for (int i = 1; i < argc; ++i) command += std::string(" ") + argv[i];
  return run_rows(rows, options, command);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "gpumem_bench: " << error.what() << '\n';
    return 1;
  }
}
