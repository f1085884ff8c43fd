#include "os/library.hpp"

#include "os/windows/text.hpp"

namespace gpumem::internal {

const char* const kCudaDriverName = "nvcuda.dll";

// The search leaves out the working folder and the PATH, where anybody could put a file.
SharedLibrary::SharedLibrary(const char* name)
    : handle_(LoadLibraryExA(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)) {
  if (handle_) return;
  const auto error = static_cast<int>(GetLastError());
  error_ = name + (": " + std::system_category().message(error));
}

std::string SharedLibrary::path() const { return path_of_module(static_cast<HMODULE>(handle_)); }

void* SharedLibrary::symbol(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace gpumem::internal
