#include "os/process.hpp"

#include <atomic>

#include "os/windows/text.hpp"

namespace gpumem::internal {
namespace {

std::atomic<void (*)()> exit_handler{nullptr};

void run_exit_handler() {
  if (const auto handler = exit_handler.exchange(nullptr)) handler();
}

// Worker threads and blocks outlive the plugin that happened to load the library.
[[gnu::constructor]] void stay_loaded() {
  HMODULE self = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const char*>(&exit_handler), &self);
}

}  // namespace

uint32_t process_id() { return GetCurrentProcessId(); }

uint32_t thread_id() { return GetCurrentThreadId(); }

std::string program_name() {
  const std::string path = path_of_module(nullptr);
  return path.substr(path.rfind('\\') + 1);
}

std::vector<std::string> environment() {
  wchar_t* const block = GetEnvironmentStringsW();
  const Cleanup release([&] { FreeEnvironmentStringsW(block); });
  std::vector<std::string> entries;
  for (const wchar_t* entry = block; entry && *entry; entry += wcslen(entry) + 1)
    entries.push_back(narrowed(entry));
  return entries;
}

void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

// A DLL's own atexit runs only after Windows has ended the other threads. So the handler goes on
// the list of the program's C runtime, which is one of these two.
void on_exit(void (*handler)()) {
  exit_handler = handler;
  for (const auto& [runtime, name] :
       {std::pair{"ucrtbase.dll", "_crt_atexit"}, {"msvcrt.dll", "_onexit"}}) {
    HMODULE const loaded = GetModuleHandleA(runtime);
    void* const add = loaded ? reinterpret_cast<void*>(GetProcAddress(loaded, name)) : nullptr;
    if (add) reinterpret_cast<void (*)(void (*)())>(add)(run_exit_handler);
  }
}

std::vector<Address> return_addresses() {
  constexpr DWORD kDeepest = 32;
  void* found[kDeepest];
  std::vector<Address> addresses(CaptureStackBackTrace(0, kDeepest, found, nullptr));
  std::transform(found, found + addresses.size(), addresses.begin(), address_of);
  return addresses;
}

Module module_at(Address code) {
  void* base = nullptr;
  if (!RtlPcToFileHeader(pointer_to(code), &base)) return {};
  return {path_of_module(static_cast<HMODULE>(base)), address_of(base)};
}

// Names would take dbghelp.dll, which is not thread-safe and may be the application's to use.
const char* symbol_at(Address /*code*/, const std::string& /*path*/) { return nullptr; }

}  // namespace gpumem::internal
