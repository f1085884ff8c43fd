// Optional peers live in modules, so that the program runs without their libraries.
#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

#include "peers/allocators.hpp"

namespace bench {

void* load_from_module(const std::string& module, const char* function) {
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe")
                                         .replace_filename("gpumem_bench_" + module + ".so");
  if (!std::filesystem::exists(path)) return nullptr;
  // Never closed: the peers keep global state.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, function) : nullptr;
  if (entry == nullptr) throw std::runtime_error(dlerror());
  return entry;
}

std::unique_ptr<Allocator> load_allocator(const std::string& module, const char* variant,
                                          size_t bytes) {
  const auto make = reinterpret_cast<decltype(&gpumem_bench_make_allocator)>(
      load_from_module(module, "gpumem_bench_make_allocator"));
  return std::unique_ptr<Allocator>(make ? make(variant, bytes) : nullptr);
}

}  // namespace bench
