#include "debug/origin.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

#include "trace/printable.hpp"

namespace gpumem::internal {
namespace {

std::string hex(Address value) {
  char digits[24];
  std::snprintf(digits, sizeof digits, "%#zx", value);
  return digits;
}

const std::string* lasting_name(const char* module) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string, std::less<>>;
  const std::string_view name = *module ? module : program_invocation_name;
  const std::lock_guard lock(mutex);
  const auto known = names->find(name);
  return known == names->end() ? &*names->emplace(name).first : &*known;
}

// Unlike dladdr, dl_iterate_phdr does not wait for a plugin's constructor, which may wait for us.
Frame frame_of(void* return_address) {
  struct Search {
    Frame frame;
    const char* module;
  } search{{address_of(return_address) - 1}, nullptr};
  const auto visit = [](dl_phdr_info* module, size_t /*size*/, void* data) {
    Search& found = *static_cast<Search*>(data);
    const auto holds_call = [&](const ElfW(Phdr) & part) {
      return part.p_type == PT_LOAD &&
             found.frame.call - module->dlpi_addr - part.p_vaddr < part.p_memsz;
    };
    if (std::none_of(module->dlpi_phdr, module->dlpi_phdr + module->dlpi_phnum, holds_call))
      return 0;
    found.frame.module_base = module->dlpi_addr;
    found.module = module->dlpi_name;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  if (search.module) search.frame.module = lasting_name(search.module);
  return search.frame;
}

// The offset is that of the call, in the form that addr2line takes.
std::string describe_frame(const Frame& frame) {
  if (!frame.module) return hex(frame.call);
  std::string place = trace::printable(*frame.module) + '+' + hex(frame.call - frame.module_base);
  Dl_info found{};
  if (!dladdr(pointer_to(frame.call), &found) || !found.dli_sname ||
      *frame.module != found.dli_fname)
    return place;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(found.dli_sname, nullptr, nullptr, nullptr), &std::free);
  return (plain ? plain.get() : found.dli_sname) + (" (" + place + ')');
}

}  // namespace

std::string counted(size_t count, const char* noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

CallStack this_call_stack() {
  constexpr int kDeepest = 32;
  void* return_addresses[kDeepest];
  CallStack frames(static_cast<size_t>(backtrace(return_addresses, kDeepest)));
  std::transform(return_addresses, return_addresses + frames.size(), frames.begin(), frame_of);
  return frames;
}

std::string Origin::summary() const {
  constexpr const char* kKindPhrases[] = {"a block of ", "a pinned block of ",
                                          "a managed block of "};
  return kKindPhrases[kind] + counted(bytes, "byte") + " at " + hex(address) + " on device " +
         std::to_string(device) + (label ? ", labelled \"" + label_text(label) + '"' : "");
}

std::string Origin::stack_lines() const {
  std::vector<std::string> frames(stack.size());
  std::transform(stack.begin(), stack.end(), frames.begin(), describe_frame);
  const auto entry = std::find_if(frames.begin(), frames.end(), [](const std::string& frame) {
    return frame.rfind("gpumem_", 0) == 0;
  });
  std::string lines = "  allocated at\n";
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
    report += group.example->summary() + '\n' + group.example->stack_lines();
  }
  return report;
}

}  // namespace gpumem::internal
