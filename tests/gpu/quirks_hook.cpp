// With GPUMEM_TEST_PROFILE set, gpumem gets the real driver behind that profile's quirks, so that
// its fallbacks run on a GPU. The tests' own CUDA runtime still gets the driver as it is.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

extern "C" void* dlopen(const char* file, int mode) noexcept {
  static const auto open = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  Dl_info caller{};
  const bool is_gpumems =
      file && std::strcmp(file, "libcuda.so.1") == 0 && std::getenv("GPUMEM_TEST_PROFILE") &&
      dladdr(__builtin_return_address(0), &caller) && std::strstr(caller.dli_fname, "libgpumem");
  return open(is_gpumems ? "libquirks_over_cuda.so" : file, mode);
}
