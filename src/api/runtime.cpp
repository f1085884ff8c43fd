#include "api/runtime.hpp"

#include "api/watching.hpp"
#include "os/os.hpp"
#include "os/process.hpp"

namespace gpumem::internal {
namespace {

// Guards the start and the settings, and is held across a fork so that the child finds both whole.
std::mutex control;
bool forked = false;
// Keeps the child's copy reachable, so that no leak checker reports it.
[[gnu::used]] Runtime* inherited = nullptr;

Settings& settings() {
  static auto* const all = new Settings;
  return *all;
}

// The driver may fork a helper while it starts, on the thread that holds the lock.
thread_local bool is_starting = false;

void before_fork() {
  if (!is_starting) control.lock();
}

void after_fork() {
  if (!is_starting) control.unlock();
}

// The child has none of the threads, and may find any other lock held. It touches nothing again.
void after_fork_in_child() {
  if (Runtime* const parents = running.exchange(nullptr)) {
    inherited = parents;
    forked = true;
  }
  after_fork();
}

[[gnu::constructor]] void watch_for_forks() {
  on_fork(before_fork, after_fork, after_fork_in_child);
}

unsigned copy_workers(const Settings& settings, const CpuSet& cpus) {
  const auto wanted = settings.get<unsigned>(Setting::copy_threads);
  // The caller copies too.
  return settings.is_chosen(Setting::copy_threads) ? wanted
                                                   : std::min(wanted, usable_cpus(cpus) - 1);
}

}  // namespace

std::atomic<Runtime*> running{nullptr};

Runtime::Runtime(std::unique_ptr<Driver> its_driver, const Settings& settings, const CpuSet& cpus)
    : driver(std::move(its_driver)),
      threads(copy_workers(settings, cpus), cpus),
      directory(*driver, settings, threads),
      allocator(directory),
      streams(directory),
      transfers(directory, threads),
      residency(directory),
      regions(directory, allocator.unwatched(), allocator, threads) {}

Runtime& start_runtime() { return start_runtime(nullptr); }

Runtime& start_runtime(std::unique_ptr<Driver> driver) {
  // It asks the dynamic linker, whose lock a library's constructor may hold while it calls gpumem.
  const CpuSet cpus = process_cpus();
  const std::lock_guard lock(control);
  refuse_if_forked();
  if (!running) {
    is_starting = true;
    const Cleanup done([] { is_starting = false; });
    settings().read_environment(environment());
    auto* const started =
        new Runtime(driver ? std::move(driver) : open_driver(settings()), settings(), cpus);
    settings().freeze();
    start_watching(*started, settings());
    running = started;
  }
  return *running;
}

bool is_forked_child() { return forked; }

void refuse_if_forked() {
  if (forked)
    fail(GPUMEM_ERROR_FORKED,
         "the parent process used gpumem before it forked; exec, or fork earlier");
}

void set_setting(const char* name, const char* value) {
  const std::lock_guard lock(control);
  refuse_if_forked();
  if (running && Settings::named(name) == Setting::trace) {
    return switch_trace(*running, settings(), Settings::parse_path(value));
  }
  settings().set(name, value);
}

std::string get_setting(const char* name) {
  const std::lock_guard lock(control);
  refuse_if_forked();
  settings().read_environment(environment());
  return settings().text_of(name);
}

}  // namespace gpumem::internal
