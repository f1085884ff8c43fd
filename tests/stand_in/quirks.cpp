// The driver's exports. They make the driver below behave as the profile says.
#include <cstring>
#include <mutex>

#include "base/bytes.hpp"
#include "stand_in/calls.hpp"
#include "stand_in/profiles.hpp"

namespace test {
namespace {

// The version of each function that gpumem asks for.
const Functions& below() {
  static const Functions functions = [] {
    Functions found{};
#define GPUMEM_FIND(name, version) \
  found.name = reinterpret_cast<decltype(found.name)>(underlying_function("cu" #name, version));
    GPUMEM_CUDA_FUNCTIONS(GPUMEM_FIND)
#undef GPUMEM_FIND
    return found;
  }();
  return functions;
}

CUresult when_full(CUresult result) {
  const bool is_changed = result == CUDA_ERROR_OUT_OF_MEMORY && profile().says_not_ready_when_full;
  return is_changed ? CUDA_ERROR_NOT_READY : result;
}

void add_device_quirks(Calls& calls) {
  calls.add(CALL(DriverGetVersion), [](int* version) { *version = profile().version; });
  calls.add(CALL(DeviceGetAttribute), [](int* value, CUdevice_attribute name, CUdevice device) {
    const CUresult result = below().DeviceGetAttribute(value, name, device);
    if (name == CU_DEVICE_ATTRIBUTE_INTEGRATED) *value = profile().is_integrated;
    if (name == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)
      *value = profile().has_virtual_memory;
    if (name == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)
      *value = profile().has_concurrent_managed_access;
    if (name == CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)
      *value = profile().keeps_pinned_addresses;
    return result;
  });
  calls.add(CALL(ModuleLoadData), [](CUmodule* module, const void* image) {
    const auto* const text = static_cast<const char*>(image);
    // PTX starts with a comment.
    if (text[0] != '/' && !profile().loads_machine_code) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (text[0] == '/') {
      if (!profile().compiles_ptx) return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
      // PTX 8 came with CUDA 12.
      if (std::stoi(std::strstr(text, ".version") + sizeof ".version") >
          profile().version / 1000 - 4)
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    }
    return below().ModuleLoadData(module, image);
  });
  calls.add(CALL(StreamGetCtx), [](CUstream stream, CUcontext* context) {
    if (stream && profile().has_only_green_streams) return CUDA_ERROR_NOT_SUPPORTED;
    return below().StreamGetCtx(stream, context);
  });
}

void add_mapping_quirks(Calls& calls) {
  static thread_local bool last_had_rdma_flag = false;
  calls.add(CALL(MemGetAllocationGranularity),
            [](size_t* bytes, auto... /*page*/) { *bytes = profile().page_bytes; });
  calls.add(CALL(MemAddressReserve), [](auto... arguments) {
    return profile().reserves_addresses ? below().MemAddressReserve(arguments...)
                                        : CUDA_ERROR_NOT_SUPPORTED;
  });
  calls.add(CALL(MemCreate),
            [](auto* handle, size_t bytes, const CUmemAllocationProp* page, auto flags) {
              if (bytes % profile().page_bytes != 0) return CUDA_ERROR_INVALID_VALUE;
              last_had_rdma_flag = page->allocFlags.gpuDirectRDMACapable;
              return when_full(below().MemCreate(handle, bytes, page, flags));
            });
  calls.add(CALL(MemMap),
            [](auto... arguments) { return when_full(below().MemMap(arguments...)); });
  calls.add(CALL(MemSetAccess), [](auto... arguments) {
    if (last_had_rdma_flag && !profile().takes_rdma_flag) return CUDA_ERROR_UNKNOWN;
    return below().MemSetAccess(arguments...);
  });
}

// Where all kinds share one memory, pinned memory takes as much of the device's with it.
void add_shared_memory(Calls& calls) {
  static std::mutex mutex;
  static auto* const ballast = new std::map<void*, CUdeviceptr>;
  calls.add(CALL(MemHostAlloc), [](void** pinned, size_t bytes, unsigned flags) {
    CUdeviceptr taken = 0;
    if (const CUresult refusal = below().MemAlloc(&taken, bytes)) return refusal;
    const CUresult result = below().MemHostAlloc(pinned, bytes, flags);
    const std::lock_guard lock(mutex);
    (*ballast)[*pinned] = taken;
    return result;
  });
  calls.add(CALL(MemFreeHost), [](void* pinned) {
    const std::lock_guard lock(mutex);
    below().MemFree(ballast->extract(pinned).mapped());
    return below().MemFreeHost(pinned);
  });
}

void* function_with_quirks(const char* name, int version) {
  static const Calls* const quirks = [] {
    auto* const calls = new Calls;
    add_device_quirks(*calls);
    add_mapping_quirks(*calls);
    if (profile().is_integrated) add_shared_memory(*calls);
    return calls;
  }();
  // Only the older cuStreamGetCtx has a quirk.
  void* const quirky = version < 12050 ? quirks->find(name) : nullptr;
  return quirky ? quirky : underlying_function(name, version);
}

}  // namespace
}  // namespace test

// cuda.h declares these, but not as exports.
#pragma GCC diagnostic ignored "-Wattributes"
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style.
extern "C" {

GPUMEM_TEST_SHARED CUresult cuInit(unsigned flags) {
  if (test::profile().is_stub) return CUDA_ERROR_STUB_LIBRARY;
  return reinterpret_cast<PFN_cuInit_v2000>(test::underlying_function("cuInit", 2000))(flags);
}

GPUMEM_TEST_SHARED CUresult cuDriverGetVersion(int* version) {
  *version = test::profile().version;
  return CUDA_SUCCESS;
}

GPUMEM_TEST_SHARED CUresult cuGetErrorName(CUresult error, const char** text) {
  return test::below().GetErrorName(error, text);
}

GPUMEM_TEST_SHARED CUresult cuGetErrorString(CUresult error, const char** text) {
  return test::below().GetErrorString(error, text);
}

// cuda.h: asking for a later version than the driver's is an error.
GPUMEM_TEST_SHARED CUresult cuGetProcAddress_v2(const char* name, void** function, int version,
                                                cuuint64_t /*flags*/,
                                                CUdriverProcAddressQueryResult* /*status*/) {
  if (version > test::profile().version) return CUDA_ERROR_INVALID_VALUE;
  *function = test::function_with_quirks(name, version);
  return CUDA_SUCCESS;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
