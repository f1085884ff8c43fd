#include "driver/cuda/functions.hpp"

#include "os/library.hpp"

namespace gpumem::internal {
namespace {

constexpr int kOldestDriver = 12000;

// A newer driver returns these to a library whose toolkit has no name for them.
constexpr int kContainedError = 226;
constexpr int kTensorMemoryLeak = 721;

// Only calls that every driver exports are used until the version is known to be high enough.
int start_driver(const SharedLibrary& driver) {
  const auto start = driver.find<PFN_cuInit_v2000>("cuInit");
  const auto get_version = driver.find<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion");
  cu.GetErrorName = driver.find<PFN_cuGetErrorName_v6000>("cuGetErrorName");
  cu.GetErrorString = driver.find<PFN_cuGetErrorString_v6000>("cuGetErrorString");
  if (!start || !get_version || !cu.GetErrorName || !cu.GetErrorString)
    fail(GPUMEM_ERROR_NO_DEVICE, "%s is not NVIDIA's driver", driver.path().c_str());

  const CUresult result = start(0);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    fail(GPUMEM_ERROR_NO_DEVICE,
         "%s is the toolkit's stub, not a driver; take its folder off the library path",
         driver.path().c_str());
  }
  if (result == CUDA_ERROR_NOT_INITIALIZED)
    fail(GPUMEM_ERROR_SYSTEM, "CUDA failed to start, as it does in a child forked after its use");
  int version = 0;
  get_version(&version);
  if (version < kOldestDriver) {
    fail(GPUMEM_ERROR_NO_DEVICE,
         "the driver is for CUDA %s, but gpumem needs %s, which is driver 525; update it",
         version_text(version).c_str(), version_text(kOldestDriver).c_str());
  }
  if (result != CUDA_SUCCESS) {
    fail(GPUMEM_ERROR_NO_DEVICE, "the driver for CUDA %s found no usable GPU: %s",
         version_text(version).c_str(), text_of(result).c_str());
  }
  return version;
}

}  // namespace

CudaFunctions cu;

int load_cuda() {
  const SharedLibrary driver(kCudaDriverName);
  if (!driver.error().empty())
    fail(GPUMEM_ERROR_NO_DEVICE, "no CUDA driver is installed (%s)", driver.error().c_str());
  const int found = start_driver(driver);
  const auto get_address = driver.find<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
  const auto fetch = [&](auto& function, const char* name, int version) {
    if (version > found) return;
    void* address = nullptr;
    if (get_address)
      get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(address);
    if (address || version > kOldestDriver) return;
    fail(GPUMEM_ERROR_NO_DEVICE, "the driver for CUDA %s lacks %s, which CUDA %s has; reinstall it",
         version_text(found).c_str(), name, version_text(kOldestDriver).c_str());
  };
#define GPUMEM_FETCH(name, version) fetch(cu.name, "cu" #name, version);
  GPUMEM_CUDA_FUNCTIONS(GPUMEM_FETCH)
#undef GPUMEM_FETCH
  fetch(cu.StreamGetContexts, "cuStreamGetCtx", 12050);
  fetch(cu.MemcpyBatchAsync, "cuMemcpyBatchAsync", 13000);

  int devices = 0;
  check(cu.DeviceGetCount(&devices), "counting the devices");
  if (devices > 0) return devices;
  fail(GPUMEM_ERROR_NO_DEVICE, "the driver for CUDA %s found no GPU", version_text(found).c_str());
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

std::string text_of(CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  cu.GetErrorName(result, &name);
  cu.GetErrorString(result, &meaning);
  return std::string(meaning ? meaning : "unknown error") + " (" + (name ? name : "no name") + ')';
}

gpumem_status_t status_of(CUresult result) {
  switch (static_cast<int>(result)) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return GPUMEM_ERROR_OUT_OF_MEMORY;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_DEVICE:
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
      return GPUMEM_ERROR_INVALID_ARGUMENT;
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
    case CUDA_ERROR_TOO_MANY_PEERS:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return GPUMEM_ERROR_UNSUPPORTED;
    case CUDA_ERROR_NOT_READY:
    case CUDA_ERROR_NOT_PERMITTED:
    // The driver's refusals end the capture, so GPUMEM_ERROR_NOT_CAPTURABLE would promise too much.
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
    case CUDA_ERROR_STREAM_CAPTURE_ISOLATION:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
    case CUDA_ERROR_CAPTURED_EVENT:
      return GPUMEM_ERROR_INVALID_STATE;
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case kContainedError:
    case kTensorMemoryLeak:
      return GPUMEM_ERROR_DEVICE_LOST;
    default:
      return GPUMEM_ERROR_SYSTEM;
  }
}

void fail_cuda(CUresult result, const char* doing) {
  fail(status_of(result), "%s failed: %s", doing, text_of(result).c_str());
}

}  // namespace gpumem::internal
