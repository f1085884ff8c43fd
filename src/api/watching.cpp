#include "api/watching.hpp"

#include <cstdlib>
#include <iostream>

#include "os/process.hpp"
#include "trace/tracer.hpp"

namespace gpumem::internal {
namespace {

// Null in the child of a fork, whose blocks are the parent's.
Debugger* running_debugger() {
  Runtime* const started = running;
  return started ? started->allocator.debugger() : nullptr;
}

// Registered after the driver has started, so it runs before the driver's own exit handlers.
void check_at_exit() {
  if (running && is_watched(kTraceWatcher)) tracer().dismiss_writer();
  try {
    if (Debugger* const debugger = running_debugger()) debugger->check();
  } catch (const std::exception&) {
    // Findings are printed as they are made, and a device that is gone cannot be examined.
  }
}

// Returns whether there are any.
bool report_leaks(Debugger& debugger) noexcept {
  try {
    const std::vector<Origin> leaks = debugger.live_blocks();
    std::fputs(leak_report(leaks).c_str(), stderr);
    return !leaks.empty();
  } catch (const std::bad_alloc&) {
    std::fputs("gpumem: the host has no memory left for the leak report\n", stderr);
    return true;
  }
}

// Runs after the destructors of the program's own statics, which may still free blocks.
[[gnu::destructor]] void finish_watching() {
  if (!running) return;
  if (is_watched(kTraceWatcher)) tracer().stop();
  Debugger* const debugger = running_debugger();
  if (!debugger) return;
  const bool has_leaks = report_leaks(*debugger);
  const int exit_code = running.load()->directory.settings().get<int>(Setting::debug_exit_code);
  if (exit_code == 0 || !(has_leaks || debugger->findings().has_had_any())) return;
  // The status of an exit that is under way can be changed only by cutting it short.
  std::cout.flush();
  std::clog.flush();
  std::fflush(nullptr);
  std::_Exit(exit_code);
}

}  // namespace

void switch_trace(Runtime& started, Settings& settings, const std::string& path) {
  if (path.empty()) {
    tracer().stop();
    return settings.set_trace_path("");
  }
  settings.set_trace_path(tracer().start(path));
  for (int device = 0; device < started.driver->device_count(); ++device) {
    for (Kind kind = 0; kind < static_cast<Kind>(kKinds); ++kind) {
      trace::Event event = event_of(trace::Type::reserved, device, kind,
                                    started.directory.books(device).ledgers[kind].reserved());
      event.flags = trace::kOlderThanTrace;
      if (event.bytes) observe(event);
    }
  }
}

void start_watching(Runtime& started, Settings& settings) noexcept {
  on_exit(check_at_exit);
  if (settings.trace_path().empty()) return;
  try {
    switch_trace(started, settings, settings.trace_path());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpumem: %s; going on without it\n", error.what());
    settings.set_trace_path("");
  }
}

}  // namespace gpumem::internal
