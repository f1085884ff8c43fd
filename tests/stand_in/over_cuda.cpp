// NVIDIA's driver, as the one below the quirks.
#include <dlfcn.h>

#include "stand_in/calls.hpp"

void* test::underlying_function(const char* name, int version) {
  static const auto get_address = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* function = nullptr;
  get_address(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  return function;
}
