// Shared libraries that are opened at run time, and never closed.
#pragma once

#include <string>

namespace gpumem::internal {

// The file name of NVIDIA's driver.
extern const char* const kCudaDriverName;

class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);

  // Why it could not be opened, or empty.
  const std::string& error() const { return error_; }
  // The file that the system chose.
  std::string path() const;
  // Null if there is no such function.
  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
  std::string error_;
};

}  // namespace gpumem::internal
