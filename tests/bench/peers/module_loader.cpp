// Optional peers live in modules, so that the program runs without their libraries.
#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

#include "peers/allocators.hpp"

namespace bench {

std::unique_ptr<Allocator> load_allocator(const std::string& module, const char* variant,
                                          size_t bytes) {
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe")
                                         .replace_filename("gpumem_bench_" + module + ".so");
  if (!std::filesystem::exists(path)) return nullptr;
  // Never closed: the peers keep global state.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "gpumem_bench_make_allocator") : nullptr;
  if (entry == nullptr) throw std::runtime_error(dlerror());
  const auto make = reinterpret_cast<decltype(&gpumem_bench_make_allocator)>(entry);
  return std::unique_ptr<Allocator>(make(variant, bytes));
}

}  // namespace bench
