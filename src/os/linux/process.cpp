#include "os/process.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace gpumem::internal {

uint32_t process_id() { return static_cast<uint32_t>(getpid()); }

uint32_t thread_id() { return static_cast<uint32_t>(syscall(SYS_gettid)); }

std::string program_name() { return program_invocation_short_name; }

std::vector<std::string> environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry && *entry; ++entry) entries.emplace_back(*entry);
  return entries;
}

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void on_exit(void (*handler)()) { std::atexit(handler); }

std::vector<Address> return_addresses() {
  constexpr int kDeepest = 32;
  void* found[kDeepest];
  std::vector<Address> addresses(static_cast<size_t>(backtrace(found, kDeepest)));
  std::transform(found, found + addresses.size(), addresses.begin(), address_of);
  return addresses;
}

// dladdr would take the loader's lock, and dl_iterate_phdr does not.
Module module_at(Address code) {
  struct Search {
    Address code;
    const char* path;
    Address base;
  } search{code, "", 0};
  const auto visit = [](dl_phdr_info* module, size_t /*size*/, void* data) {
    Search& found = *static_cast<Search*>(data);
    const auto holds_code = [&](const ElfW(Phdr) & part) {
      return part.p_type == PT_LOAD && found.code - module->dlpi_addr - part.p_vaddr < part.p_memsz;
    };
    if (std::none_of(module->dlpi_phdr, module->dlpi_phdr + module->dlpi_phnum, holds_code))
      return 0;
    found.path = *module->dlpi_name ? module->dlpi_name : program_invocation_name;
    found.base = module->dlpi_addr;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return {search.path, search.base};
}

const char* symbol_at(Address code, const std::string& path) {
  Dl_info found{};
  return dladdr(pointer_to(code), &found) && path == found.dli_fname ? found.dli_sname : nullptr;
}

}  // namespace gpumem::internal
