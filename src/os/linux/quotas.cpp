// How much of the machine is ours. Control groups of version 1 or 2 may make that less than all.
#include <unistd.h>

#include <fstream>
#include <optional>
#include <vector>

#include "os/os.hpp"

namespace gpumem::internal {
namespace {

// The folders of the process's groups and of their ancestors, whose limits bind too.
std::vector<std::string> control_groups(const std::string& root) {
  std::vector<std::string> folders;
  // Each line is "id:controllers:path".
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    if (second == line.npos) continue;
    const std::string mount = root + "/sys/fs/cgroup/" + line.substr(first, second - first);
    for (std::string path = line.substr(second + 1);; path.erase(path.rfind('/'))) {
      folders.push_back(mount + path);
      if (path.find('/') == path.npos) break;
    }
  }
  return folders;
}

// The number that follows `name` in a file of named figures.
std::optional<size_t> figure_in(const std::string& path, const char* name) {
  std::ifstream file(path);
  size_t figure = 0;
  for (std::string word; file >> word;) {
    if (word == name && file >> figure) return figure;
  }
  return std::nullopt;
}

std::optional<size_t> memory_limit_of(const std::string& group) {
  size_t limit = 0;
  const bool has_one = std::ifstream(group + "/memory.max") >> limit ||
                       std::ifstream(group + "/memory.limit_in_bytes") >> limit;
  return has_one ? std::optional(limit) : std::nullopt;
}

}  // namespace

size_t host_memory_bytes(const std::string& filesystem_root) {
  auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const std::string& group : control_groups(filesystem_root))
    bytes = std::min(bytes, memory_limit_of(group).value_or(bytes));
  return bytes;
}

size_t host_available_bytes(const std::string& filesystem_root) {
  size_t bytes =
      figure_in(filesystem_root + "/proc/meminfo", "MemAvailable:").value_or(kAbsurdBytes / KiB) *
      KiB;
  for (const std::string& group : control_groups(filesystem_root)) {
    const std::optional<size_t> limit = memory_limit_of(group);
    if (!limit || *limit >= kAbsurdBytes) continue;
    // What the group has cached of files can be dropped, so only its anonymous memory counts.
    const std::string figures = group + "/memory.stat";
    const size_t used =
        figure_in(figures, "anon").value_or(figure_in(figures, "total_rss").value_or(0));
    bytes = std::min(bytes, excess(*limit, used));
  }
  return bytes;
}

unsigned usable_cpus(const CpuSet& allowed, const std::string& filesystem_root) {
  auto cpus = static_cast<long>(allowed.count());
  for (const std::string& group : control_groups(filesystem_root)) {
    long quota = 0;
    long period = 0;
    if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
      std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
      std::ifstream(group + "/cpu.cfs_period_us") >> period;
    }
    // A group without a quota has "max", -1 or no file.
    if (quota > 0 && period > 0) cpus = std::clamp(quota / period, 1L, cpus);
  }
  return static_cast<unsigned>(cpus);
}

}  // namespace gpumem::internal
