#include "os/os.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <memory>
#include <optional>
#include <vector>

namespace gpumem::internal {
namespace {

constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Only if GNU OpenMP is loaded already. It has places only when it pins threads.
void add_openmp_places(CpuSet& cpus) {
  void* const library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return;
  const Cleanup let_go([&] { dlclose(library); });
  const auto count_places = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto list_cpus =
      reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  const auto count_cpus = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  if (!count_places || !list_cpus || !count_cpus) return;
  for (int place = 0; place < count_places(); ++place) {
    std::vector<int> ids(static_cast<size_t>(count_cpus(place)));
    list_cpus(place, ids.data());
    for (const int id : ids) {
      if (static_cast<size_t>(id) < cpus.size()) cpus.set(static_cast<size_t>(id));
    }
  }
}

CpuSet main_threads_cpus() noexcept {
  cpu_set_t mask;
  CpuSet cpus;
  const bool is_known = sched_getaffinity(getpid(), sizeof mask, &mask) == 0;
  const auto online = static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN));
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu)
    cpus[cpu] = is_known ? CPU_ISSET(cpu, &mask) : cpu < online;
  return cpus;
}

// A quota in whole CPUs, or `cpus` if that is less or the files hold none ("max", -1, absent).
unsigned within_quota(unsigned cpus, const std::string& group) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return cpus;
  return static_cast<unsigned>(std::clamp<long>(quota / period, 1, cpus));
}

// The number that follows `name` in a file of named figures.
std::optional<size_t> figure_in(const char* path, const char* name) {
  std::ifstream file(path);
  size_t figure = 0;
  for (std::string word; file >> word;) {
    if (word == name && file >> figure) return figure;
  }
  return std::nullopt;
}

struct Thread {
  const char* name;
  std::function<void()> body;
  CpuSet cpus;
};

void* run_thread(void* argument) {
  const std::unique_ptr<Thread> thread(static_cast<Thread*>(argument));
  pthread_setname_np(pthread_self(), thread->name);
  const sched_param ordinary{};
  pthread_setschedparam(pthread_self(), SCHED_OTHER, &ordinary);
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (size_t cpu = 0; cpu < thread->cpus.size(); ++cpu) {
    if (thread->cpus[cpu]) CPU_SET(cpu, &mask);
  }
  sched_setaffinity(0, sizeof mask, &mask);
  thread->body();
  return nullptr;
}

}  // namespace

Address reserve_pages(size_t bytes) noexcept {
  void* const mapping = mmap(nullptr, bytes + kHugePage, PROT_NONE, kAnonymous, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  const Address start = address_of(mapping);
  const Address aligned = round_up(start, kHugePage);
  if (aligned > start) munmap(mapping, aligned - start);
  munmap(pointer_to(aligned + bytes), start + kHugePage - aligned);
  return aligned;
}

bool open_pages(Address pages, size_t bytes) noexcept {
  return mprotect(pointer_to(pages), bytes, PROT_READ | PROT_WRITE) == 0;
}

void close_pages(Address pages, size_t bytes) noexcept {
  (void)mmap(pointer_to(pages), bytes, PROT_NONE, kAnonymous | MAP_FIXED, -1, 0);
}

void release_pages(Address pages, size_t bytes) noexcept { munmap(pointer_to(pages), bytes); }

void prefer_huge_pages(Address pages, size_t bytes) noexcept {
  madvise(pointer_to(pages), bytes, MADV_HUGEPAGE);
}

Address allocate_pages_to_pin(size_t bytes) noexcept {
  const Address pages = reserve_pages(bytes);
  if (!pages) return 0;
  if (!open_pages(pages, bytes)) {
    release_pages(pages, bytes);
    return 0;
  }
  prefer_huge_pages(pages, bytes);
  // After a fork, copy-on-write could move the parent off the pages that the device knows.
  madvise(pointer_to(pages), bytes, MADV_DONTFORK);
  return pages;
}

// In a container, its limit less the memory that cannot be dropped may be the smaller figure.
size_t host_available_bytes() {
  const size_t available =
      figure_in("/proc/meminfo", "MemAvailable:").value_or(kAbsurdBytes / KiB) * KiB;
  size_t limit = 0;
  if (!(std::ifstream("/sys/fs/cgroup/memory.max") >> limit)) return available;
  return std::min(available,
                  excess(limit, figure_in("/sys/fs/cgroup/memory.stat", "anon").value_or(0)));
}

size_t host_memory_bytes() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

CpuSet process_cpus() {
  CpuSet cpus = main_threads_cpus();
  add_openmp_places(cpus);
  return cpus;
}

unsigned usable_cpus(const CpuSet& allowed, const std::string& filesystem_root) {
  auto cpus = static_cast<unsigned>(allowed.count());
  // Each line is "id:controllers:path". A quota on any ancestor of the path binds too.
  std::ifstream groups(filesystem_root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    if (second == line.npos) continue;
    const std::string mount =
        filesystem_root + "/sys/fs/cgroup/" + line.substr(first, second - first);
    for (std::string path = line.substr(second + 1);; path.erase(path.rfind('/'))) {
      cpus = within_quota(cpus, mount + path);
      if (path.find('/') == path.npos) break;
    }
  }
  return cpus;
}

bool start_thread(const char* name, std::function<void()> body, const CpuSet* cpus) noexcept {
  auto* const thread =
      new (std::nothrow) Thread{name, std::move(body), cpus ? *cpus : main_threads_cpus()};
  if (!thread) return false;
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  // A fault in a caller's buffer must still reach the caller's handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t handle{};
  const bool started = pthread_create(&handle, nullptr, run_thread, thread) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (started) {
    pthread_detach(handle);
  } else {
    delete thread;
  }
  return started;
}

}  // namespace gpumem::internal
