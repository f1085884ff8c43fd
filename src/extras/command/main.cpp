// The gpumem command: its arguments.
#include <CLI/CLI.hpp>
#include <iostream>

#include "extras/command/commands.hpp"
#include "extras/command/words.hpp"
#include "trace/printable.hpp"

namespace gpumem::command {
namespace {

constexpr const char* kFooter = R"(To record a trace: GPUMEM_TRACE=run.trace ./program
Exit status: 0 for success, 1 after an error, and 2 if info finds no usable
device or a replay does not fit.)";

int run(int argc, char** argv) {
  CLI::App app("Shows where GPU memory went, and what gpumem does on this machine.", "gpumem");
  app.footer(kFooter);
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "gpumem " + version_text(gpumem_version()));
  app.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
    return "gpumem: " + trace::printable(error.what()) + "; see gpumem --help\n";
  });
  ReportOptions options;
  int device = 0;
  std::string limit = "none";

  CLI::App& info_command = *app.add_subcommand("info", "List the devices and the settings");
  info_command.add_flag("--json", options.json, "Print JSON");

  CLI::App& speed_command =
      *app.add_subcommand("speed", "Time allocations and copies with gpumem and without");
  speed_command.add_option("--device", device, "The device to use; 0 by default");

  CLI::App& report_command =
      *app.add_subcommand("report", "Summarise a trace here and as an HTML page");
  report_command.add_option("TRACE", options.trace, "The trace")->required();
  report_command.add_option("--html", options.html, "Where the page goes; TRACE.html by default");
  report_command.add_option("--chrome", options.chrome, "Also write events for Perfetto here");
  report_command.add_flag("--json", options.json, "Print JSON; a page only with --html");

  CLI::App& replay_command =
      *app.add_subcommand("replay", "Run a trace's allocations again, with no GPU");
  replay_command.add_option("TRACE", options.trace, "The trace")->required();
  replay_command.add_option("--limit", limit, "The memory of each device, such as 8GiB");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 1;
  }
  if (info_command) return info(options.json);
  if (speed_command) return speed(device);
  if (report_command) return report(options);
  if (replay_command) return replay(options.trace, limit);
  std::cerr << app.help();
  return 1;
}

}  // namespace
}  // namespace gpumem::command

int main(int argc, char** argv) {
  try {
    const int status = gpumem::command::run(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "gpumem: " << gpumem::trace::printable(error.what()) << '\n';
    return 1;
  }
}
