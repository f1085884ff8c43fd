// How much of the machine is ours.
#include <windows.h>

#include "os/os.hpp"

namespace gpumem::internal {
namespace {

MEMORYSTATUSEX memory_status() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return status;
}

}  // namespace

size_t host_memory_bytes(const std::string& /*filesystem_root*/) {
  return memory_status().ullTotalPhys;
}

size_t host_available_bytes(const std::string& /*filesystem_root*/) {
  return memory_status().ullAvailPhys;
}

unsigned usable_cpus(const CpuSet& allowed, const std::string& /*filesystem_root*/) {
  return static_cast<unsigned>(allowed.count());
}

}  // namespace gpumem::internal
