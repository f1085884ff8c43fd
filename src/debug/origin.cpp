#include "debug/origin.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

#include "os/process.hpp"
#include "trace/holdings.hpp"
#include "trace/printable.hpp"

namespace gpumem::internal {
namespace {

std::string hex(Address value) {
  char digits[24];
  std::snprintf(digits, sizeof digits, "%#zx", value);
  return digits;
}

const std::string* lasting_name(std::string name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return &*names->insert(std::move(name)).first;
}

Frame frame_of(Address return_address) {
  Module module = module_at(return_address - 1);
  return {return_address - 1, module.path.empty() ? nullptr : lasting_name(std::move(module.path)),
          module.base};
}

// The offset is that of the call, in the form that addr2line takes.
std::string describe_frame(const Frame& frame) {
  if (!frame.module) return hex(frame.call);
  std::string place = trace::printable(*frame.module) + '+' + hex(frame.call - frame.module_base);
  const char* const symbol = symbol_at(frame.call, *frame.module);
  if (!symbol) return place;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  return (plain ? plain.get() : symbol) + (" (" + place + ')');
}

}  // namespace

std::string counted(size_t count, const char* noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

CallStack this_call_stack() {
  const std::vector<Address> addresses = return_addresses();
  CallStack frames(addresses.size());
  std::transform(addresses.begin(), addresses.end(), frames.begin(), frame_of);
  return frames;
}

std::string Origin::summary() const {
  constexpr const char* kKindPhrases[] = {"a block of ", "a pinned block of ",
                                          "a managed block of "};
  return kKindPhrases[kind] + counted(bytes, "byte") + " at " + hex(address) + " on device " +
         std::to_string(device) + labelled(label ? label_text(label).c_str() : nullptr);
}

std::string stack_lines(const char* heading, const CallStack& stack) {
  std::vector<std::string> frames(stack.size());
  std::transform(stack.begin(), stack.end(), frames.begin(), describe_frame);
  const auto entry = std::find_if(frames.begin(), frames.end(), [](const std::string& frame) {
    return frame.rfind("gpumem_", 0) == 0;
  });
  std::string lines = std::string("  ") + heading + '\n';
  for (auto frame = entry == frames.end() ? frames.begin() : entry; frame < frames.end(); ++frame) {
    lines += "    " + *frame + '\n';
  }
  return lines;
}

std::string leak_report(const std::vector<Origin>& leaks) {
  constexpr size_t kMostGroups = 20;
  struct Group {
    size_t bytes;
    size_t blocks;
    const Origin* example;
  };
  if (leaks.empty()) return "";
  std::map<std::pair<LabelId, CallStack>, Group> by_origin;
  size_t total = 0;
  for (const Origin& leak : leaks) {
    Group& group = by_origin[{leak.label, leak.stack}];
    group = {group.bytes + leak.bytes, group.blocks + 1, group.example ? group.example : &leak};
    total += leak.bytes;
  }
  std::multimap<size_t, Group, std::greater<>> by_size;
  for (const auto& [origin, group] : by_origin) by_size.emplace(group.bytes, group);

  std::string report = "gpumem: " + counted(leaks.size(), "block") + " never freed, " +
                       Readable(total).c_str() + " in all\n";
  size_t shown = 0;
  for (const auto& [bytes, group] : by_size) {
    if (shown++ == kMostGroups) {
      return report + "gpumem: and " + counted(by_size.size() - kMostGroups, "smaller leak") + '\n';
    }
    report += "gpumem: leak of ";
    if (group.blocks > 1) {
      report += Readable(bytes).c_str() + (" in " + counted(group.blocks, "block")) + ", such as ";
    }
    report += group.example->summary() + '\n' + stack_lines("allocated at", group.example->stack);
  }
  return report;
}

}  // namespace gpumem::internal
