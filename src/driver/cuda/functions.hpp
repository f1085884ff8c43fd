// The CUDA driver's functions, fetched at run time, and the translation of its errors.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <driver_types.h>

#include "base/error.hpp"

namespace gpumem::internal {

// Each is fetched at the version whose signature is named, so every toolkit builds the same calls.
// clang-format off
#define GPUMEM_CUDA_FUNCTIONS(X) \
  X(CtxEnablePeerAccess, 4000) X(CtxGetCurrent, 4000) X(CtxGetDevice, 2000) X(CtxGetId, 12000) \
  X(CtxPopCurrent, 4000) X(CtxPushCurrent, 4000) X(CtxSetCurrent, 4000) X(CtxSynchronize, 2000) \
  X(DeviceCanAccessPeer, 4000) X(DeviceGetAttribute, 2000) X(DeviceGetName, 2000) \
  X(DevicePrimaryCtxGetState, 7000) X(DevicePrimaryCtxRelease, 11000) \
  X(DevicePrimaryCtxRetain, 7000) X(DeviceTotalMem, 3020) X(DriverGetVersion, 2020) \
  X(EventCreate, 2000) X(EventDestroy, 4000) X(EventElapsedTime, 2000) X(EventQuery, 2000) \
  X(EventRecord, 2000) X(EventSynchronize, 2000) X(GetErrorName, 6000) X(GetErrorString, 6000) \
  X(GraphRetainUserObject, 11030) X(LaunchHostFunc, 10000) X(LaunchKernel, 4000) \
  X(MemAddressFree, 10020) X(MemAddressReserve, 10020) X(MemAdvise, 8000) X(MemAlloc, 3020) \
  X(MemAllocManaged, 6000) X(MemCreate, 10020) X(MemExportToShareableHandle, 10020) \
  X(MemFree, 3020) X(MemGetInfo, 3020) X(MemHostGetDevicePointer, 3020) X(MemHostRegister, 6050) \
  X(MemHostUnregister, 4000) X(MemImportFromShareableHandle, 10020) X(MemMap, 10020) \
  X(MemPrefetchAsync, 8000) X(MemRelease, 10020) X(MemRetainAllocationHandle, 11000) \
  X(MemSetAccess, 10020) X(MemUnmap, 10020) X(Memcpy3DAsync, 3020) X(Memcpy3DPeerAsync, 4000) \
  X(MemcpyAsync, 4000) X(MemcpyDtoDAsync, 3020) X(MemcpyDtoHAsync, 3020) X(MemcpyHtoDAsync, 3020) \
  X(MemcpyPeerAsync, 4000) X(MemsetD8Async, 3020) X(PointerGetAttributes, 7000) \
  X(StreamCreateWithPriority, 5050) X(StreamDestroy, 4000) X(StreamGetAttribute, 11000) \
  X(StreamGetCaptureInfo, 11030) X(StreamGetCtx, 9020) X(StreamGetId, 12000) \
  X(StreamIsCapturing, 10000) X(StreamQuery, 2000) X(StreamSetAttribute, 11000) \
  X(StreamSynchronize, 2000) X(StreamWaitEvent, 3020) X(ThreadExchangeStreamCaptureMode, 10010) \
  X(UserObjectCreate, 11030) GPUMEM_CUDA_13_FUNCTIONS(X)
#if CUDA_VERSION >= 13000
#define GPUMEM_CUDA_13_FUNCTIONS(X) X(MemcpyBatchAsync, 13000)
#else
#define GPUMEM_CUDA_13_FUNCTIONS(X)
#endif
// clang-format on

struct CudaFunctions {
#define GPUMEM_DECLARE(name, version) PFN_cu##name##_v##version name;
  GPUMEM_CUDA_FUNCTIONS(GPUMEM_DECLARE)
#undef GPUMEM_DECLARE
};

extern CudaFunctions cu;

// Starts the driver, without making a context, and fills `cu`. Returns the number of devices.
int load_cuda();

[[noreturn]] void fail_cuda(CUresult result, const char* doing);

inline void check(CUresult result, const char* doing) {
  if (result != CUDA_SUCCESS) fail_cuda(result, doing);
}

// The runtime numbers its errors as the driver does.
inline void check(cudaError_t error, const char* doing) {
  check(static_cast<CUresult>(error), doing);
}

// False for the one error that is an answer, such as "not ready" or "out of memory".
inline bool check_unless(CUresult answer, CUresult result, const char* doing) {
  if (result == answer) return false;
  check(result, doing);
  return true;
}

// While it lives, this thread's calls neither fail because of a capture elsewhere nor end it.
class RelaxedCapture {
 public:
  RelaxedCapture() { cu.ThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cu.ThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

inline CUcontext current_context() {
  CUcontext context = nullptr;
  cu.CtxGetCurrent(&context);
  return context;
}

// Makes a context current, and afterwards puts the caller's back.
class Entered {
 public:
  explicit Entered(CUcontext context) : pushed_(context != current_context()) {
    if (pushed_) check(cu.CtxPushCurrent(context), "entering a context");
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered() {
    CUcontext popped = nullptr;
    if (pushed_) cu.CtxPopCurrent(&popped);
  }

 private:
  const bool pushed_;
};

}  // namespace gpumem::internal
