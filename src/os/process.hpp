// The process: its names, its environment, its forks and its end, and the code in it.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace gpumem::internal {

uint32_t process_id();
uint32_t thread_id();
std::string program_name();
// Each is "NAME=value", in UTF-8 on Windows.
std::vector<std::string> environment();

// As pthread_atfork, where there are forks.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());
// Has `handler` run at a normal exit, while the other threads still do. For one handler only.
void on_exit(void (*handler)());

struct Module {
  std::string path;  // empty for generated code
  Address base;      // what to subtract from an address for addr2line
};

// Innermost first.
std::vector<Address> return_addresses();
// It does not wait for a plugin's constructor, which may wait for gpumem.
Module module_at(Address code);
// The exported function around `code`, if that is still in the module at `path`; else null. It may
// wait for a plugin's constructor.
const char* symbol_at(Address code, const std::string& path);

}  // namespace gpumem::internal
