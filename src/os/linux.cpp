#include "os/os.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <memory>
#include <optional>

namespace gpumem::internal {
namespace {

constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

bool process_affinity(cpu_set_t& cpus) {
  return sched_getaffinity(getpid(), sizeof cpus, &cpus) == 0;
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
};

void* run_thread(void* argument) {
  const std::unique_ptr<Thread> thread(static_cast<Thread*>(argument));
  pthread_setname_np(pthread_self(), thread->name);
  const sched_param ordinary{};
  pthread_setschedparam(pthread_self(), SCHED_OTHER, &ordinary);
  if (cpu_set_t cpus; process_affinity(cpus)) sched_setaffinity(0, sizeof cpus, &cpus);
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

unsigned usable_cpus(const std::string& filesystem_root) {
  cpu_set_t allowed;
  auto cpus = static_cast<unsigned>(process_affinity(allowed) ? CPU_COUNT(&allowed)
                                                              : sysconf(_SC_NPROCESSORS_ONLN));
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

bool start_thread(const char* name, std::function<void()> body) noexcept {
  auto* const thread = new (std::nothrow) Thread{name, std::move(body)};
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
