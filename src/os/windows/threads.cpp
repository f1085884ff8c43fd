// Threads, and the CPUs that they run on.
#include <windows.h>

#include <memory>

#include "os/os.hpp"

namespace gpumem::internal {
namespace {

using Body = std::function<void()>;

DWORD WINAPI run_thread(void* argument) {
  (*std::unique_ptr<Body>(static_cast<Body*>(argument)))();
  return 0;
}

}  // namespace

// A process that spans processor groups has no mask, and at least one whole group.
CpuSet process_cpus() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return own ? own : ~DWORD_PTR{0};
}

// A new thread has the process's CPUs and an ordinary priority, whatever its creator has.
bool start_thread(const char* /*name*/, Body body, const CpuSet* /*cpus*/) noexcept {
  auto* const kept = new (std::nothrow) Body(std::move(body));
  HANDLE const thread = kept ? CreateThread(nullptr, 0, run_thread, kept, 0, nullptr) : nullptr;
  if (thread) return CloseHandle(thread);
  delete kept;
  return false;
}

ThreadKey::ThreadKey(void (*destroy)(void*)) : key_(FlsAlloc(destroy)) {
  if (key_ == FLS_OUT_OF_INDEXES)
    fail(GPUMEM_ERROR_SYSTEM, "the process has no thread-local key left");
}

ThreadKey::~ThreadKey() { FlsFree(key_); }

void* ThreadKey::get() const { return FlsGetValue(key_); }

void ThreadKey::set(void* pointer) const {
  if (!FlsSetValue(key_, pointer)) throw std::bad_alloc();
}

}  // namespace gpumem::internal
