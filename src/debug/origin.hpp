// What debug mode knows of where a block came from, and how it says so.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "trace/labels.hpp"

namespace gpumem::internal {

// "1 byte", "2 bytes".
std::string counted(size_t count, const char* noun);

// The module is noted at once, as it may be unloaded before the frame is shown.
struct Frame {
  bool operator<(const Frame& other) const {
    return std::tie(call, module) < std::tie(other.call, other.module);
  }

  Address call = 0;
  const std::string* module = nullptr;  // lasts as long as the process; null for generated code
  Address module_base = 0;
};
using CallStack = std::vector<Frame>;

CallStack this_call_stack();
// A heading such as "allocated at", and a line for each frame from gpumem's entry point outwards.
// It takes the dynamic loader's lock, under which a plugin may be calling gpumem, so hold none of
// gpumem's.
std::string stack_lines(const char* heading, const CallStack& stack);

struct Origin {
  // 'a block of 100 bytes at 0x7f00 on device 0, labelled "mesh"'.
  std::string summary() const;

  Address address;
  size_t bytes;
  Kind kind;
  int device;
  LabelId label;
  CallStack stack;
};

// Blocks of one label and call stack go together, the largest first. Empty if there are none.
std::string leak_report(const std::vector<Origin>& leaks);

}  // namespace gpumem::internal
