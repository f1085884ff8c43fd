#include "support/library.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

#include "harness/row.hpp"
#include "peers/allocator.hpp"

namespace bench {
namespace {

// The table of 1.0.0, which every release has.
constexpr uint32_t kApiVersion = 1;

std::vector<Library>& loaded() {
  static std::vector<Library> all{{"gpumem", "", gpumem_get_api(kApiVersion)}};
  return all;
}

[[noreturn]] void refuse(const std::string& why) { throw std::runtime_error("--baseline: " + why); }

}  // namespace

void Library::fail(gpumem_status_t status) const {
  if (status == GPUMEM_ERROR_OUT_OF_MEMORY) throw Refused(api->gpumem_last_error());
  throw std::runtime_error(api->gpumem_last_error());
}

gpumem_stats_t Library::device_stats() const {
  gpumem_stats_t stats{};
  stats.struct_size = sizeof stats;
  check(api->gpumem_get_stats(&stats, GPUMEM_KIND_DEVICE, 0));
  return stats;
}

const std::vector<Library>& libraries() { return loaded(); }

void load_earlier_library(const std::string& path) {
  // A bare file name would be taken for a soname, and find the library under test.
  const std::string file = std::filesystem::absolute(path);
  // Both export the same names. Without RTLD_DEEPBIND, the second library's table would be filled
  // with the first one's functions.
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (handle == nullptr) refuse(dlerror());
  const auto get_api = reinterpret_cast<decltype(&gpumem_get_api)>(dlsym(handle, "gpumem_get_api"));
  const gpumem_api_t* api = get_api != nullptr ? get_api(kApiVersion) : nullptr;
  if (api == nullptr) refuse(file + " is not a gpumem library");
  if (api->gpumem_malloc == tested_library().api->gpumem_malloc) {
    refuse(file + " is the library under test; to compare that with itself, name a copy of it");
  }
  loaded().push_back({kEarlier, file, api});
}

void init_libraries() {
  for (const Library& library : libraries()) library.check(library.api->gpumem_init(0));
  if (libraries().size() == 1) return;

  const Library& earlier = libraries().back();
  const uint64_t before = tested_library().device_stats().allocations;
  void* block = nullptr;
  earlier.check(earlier.api->gpumem_malloc(&block, 1, nullptr));
  earlier.check(earlier.api->gpumem_free(block, nullptr));
  if (tested_library().device_stats().allocations != before) {
    refuse(earlier.path + " shares its state with the library under test");
  }
}

}  // namespace bench
