// The gpumem command: its arguments.
#include <getopt.h>

#include <charconv>
#include <iostream>
#include <map>
#include <vector>

#include "extras/command/commands.hpp"
#include "extras/command/words.hpp"
#include "os/console.hpp"
#include "trace/printable.hpp"

namespace gpumem::command {
namespace {

constexpr const char* kUsage = R"(Shows where GPU memory went, and what gpumem does on this machine.

gpumem info               List the driver, the devices and the settings
    --json                Print JSON
gpumem speed              Time allocations and copies with gpumem and without
    --device N            The device to use; 0 by default
gpumem report TRACE       Summarise a trace here and as an HTML page
    --html FILE           Where the page goes; TRACE.html by default
    --chrome FILE         Also write events for Perfetto here
    --json                Print JSON; a page only with --html
gpumem replay TRACE       Run a trace's allocations again, with no GPU
    --limit SIZE          The memory of each device, such as 8GiB
gpumem --version, --help

To record a trace: GPUMEM_TRACE=run.trace ./program
Exit status: 0 for success, 1 after an error, and 2 if info finds no usable
device or a replay does not fit.
)";

[[noreturn]] void refuse(const std::string& mistake) {
  throw std::runtime_error(mistake + "; see gpumem --help");
}

struct Arguments {
  explicit Arguments(std::vector<std::string> given) {
    const auto argc = static_cast<int>(given.size());
    std::vector<char*> pointers(given.size() + 1);
    for (size_t i = 0; i < given.size(); ++i) pointers[i] = given[i].data();
    char** const argv = pointers.data();
    const option known[] = {
        {"help", no_argument, nullptr, 'h'},      {"version", no_argument, nullptr, 0},
        {"json", no_argument, nullptr, 0},        {"device", required_argument, nullptr, 0},
        {"html", required_argument, nullptr, 0},  {"chrome", required_argument, nullptr, 0},
        {"limit", required_argument, nullptr, 0}, {}};
    // The dash has it hand over words as they come, and the colon keeps it from printing.
    for (int found = 0, index = 0; (found = getopt_long(argc, argv, "-:h", known, &index)) != -1;) {
      if (found == ':') refuse(std::string(argv[optind - 1]) + " needs a value");
      if (found == '?') refuse(std::string(argv[optind - 1]) + " is not an option");
      if (found == 1) {
        words.emplace_back(optarg);
      } else {
        options[found == 'h' ? "help" : known[index].name] = optarg ? optarg : "on";
      }
    }
    words.insert(words.end(), argv + optind, argv + argc);
  }

  std::string take(const char* name, const char* fallback = "") {
    auto given = options.extract(name);
    return given ? given.mapped() : fallback;
  }

  // After the command has taken its options.
  void require_rest(bool has_trace) const {
    const size_t count = has_trace ? 2 : 1;
    if (words.size() < count) refuse("TRACE is required");
    if (words.size() > count) refuse(words[count] + " was not expected");
    if (!options.empty()) refuse(words[0] + " has no option --" + options.begin()->first);
  }

  std::vector<std::string> words;
  std::map<std::string, std::string> options;
};

int number_in(const std::string& text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end) refuse(text + " is not a whole number");
  return number;
}

int run(Arguments given) {
  if (given.options.count("help") || given.options.count("version")) {
    std::cout << (given.options.count("help") ? kUsage
                                              : "gpumem " + version_text(gpumem_version()) + '\n');
    return 0;
  }
  if (given.words.empty()) {
    std::cerr << kUsage;
    return 1;
  }
  const std::string& name = given.words[0];
  if (name == "info") {
    const bool json = !given.take("json").empty();
    given.require_rest(false);
    return info(json);
  }
  if (name == "speed") {
    const int device = number_in(given.take("device", "0"));
    given.require_rest(false);
    return speed(device);
  }
  if (name == "replay") {
    const std::string limit = given.take("limit", "none");
    given.require_rest(true);
    return replay(given.words[1], limit);
  }
  if (name != "report") refuse(name + " is not a command");
  ReportOptions options;
  options.html = given.take("html");
  options.chrome = given.take("chrome");
  options.json = !given.take("json").empty();
  given.require_rest(true);
  options.trace = given.words[1];
  return report(options);
}

}  // namespace
}  // namespace gpumem::command

int main(int argc, char** argv) {
  try {
    const int status = gpumem::command::run(
        gpumem::command::Arguments(gpumem::internal::start_console(argc, argv)));
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "gpumem: " << gpumem::trace::printable(error.what()) << '\n';
    return 1;
  }
}
