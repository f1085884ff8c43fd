// gpumem report: the summary of a trace, in the terminal and in files.
#include <cerrno>
#include <filesystem>
#include <iostream>

#include "extras/command/commands.hpp"
#include "extras/command/summary.hpp"
#include "extras/command/trace_files.hpp"
#include "page.hpp"
#include "trace/printable.hpp"

namespace gpumem::command {
namespace {

namespace fs = std::filesystem;

// Before anything is written.
void check_outputs(const std::string& page, const std::string& events) {
  for (const std::string& path : {page, events}) {
    if (holds_a_trace(path)) throw std::runtime_error(path + " is a trace; choose another name");
  }
  if (page.empty() || events.empty()) return;
  if (fs::absolute(page).lexically_normal() == fs::absolute(events).lexically_normal())
    throw std::runtime_error("the page and the events cannot both go to " + page);
}

template <class Write>
void write_file(const std::string& path, Write write) {
  std::ofstream file(std::filesystem::u8path(path), std::ios::binary);
  if (file) write(file);
  if (file) file.close();
  if (!file) throw std::runtime_error(path + ": " + std::generic_category().message(errno));
  std::cerr << "wrote " << trace::printable(path) << '\n';
}

// In a script element, a label could otherwise close the element.
void write_page(const Json& summary, std::ostream& out) {
  out << kPageBeforeData;
  for (const char c : summary.dump()) c == '<' ? out << "\\u003c" : out << c;
  out << kPageAfterData;
}

}  // namespace

int report(const ReportOptions& options) {
  std::ifstream file = open_trace(options.trace);
  Reader reader(file, options.trace);
  const bool is_page_implied = options.html.empty() && !options.json;
  const std::string page = is_page_implied ? options.trace + ".html" : options.html;
  check_outputs(page, options.chrome);

  Json summary = summarise(reader);
  if (const std::string note = later_trace_note(options.trace); !note.empty())
    summary["notes"].push_back(note);
  if (options.json) {
    std::cout << summary << '\n';
  } else {
    print_summary(summary, std::cout);
    std::cout << '\n';
  }
  if (!page.empty()) write_file(page, [&](std::ostream& out) { write_page(summary, out); });
  if (!options.chrome.empty())
    write_file(options.chrome, [&](std::ostream& out) { write_chrome_events(reader, out); });
  return 0;
}

}  // namespace gpumem::command
