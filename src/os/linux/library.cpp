#include "os/library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace gpumem::internal {

const char* const kCudaDriverName = "libcuda.so.1";

SharedLibrary::SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_) error_ = dlerror();
}

std::string SharedLibrary::path() const {
  const link_map* loaded = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 ? loaded->l_name : "";
}

void* SharedLibrary::symbol(const char* name) const { return dlsym(handle_, name); }

}  // namespace gpumem::internal
