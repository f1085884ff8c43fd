// Threads, and the CPUs that they run on.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <vector>

#include "os/os.hpp"

namespace gpumem::internal {
namespace {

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

CpuSet process_cpus() {
  CpuSet cpus = main_threads_cpus();
  add_openmp_places(cpus);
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

ThreadKey::ThreadKey(void (*destroy)(void*)) {
  if (pthread_key_create(&key_, destroy))
    fail(GPUMEM_ERROR_SYSTEM, "the process has no thread-local key left");
}

ThreadKey::~ThreadKey() { pthread_key_delete(key_); }

void* ThreadKey::get() const { return pthread_getspecific(key_); }

void ThreadKey::set(void* pointer) const {
  if (pthread_setspecific(key_, pointer)) throw std::bad_alloc();
}

}  // namespace gpumem::internal
