// The CUDA driver's functions, fetched at run time, and the translation of its errors.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "base/error.hpp"

namespace gpumem::internal {

// Every driver from CUDA 12.0 on has these.
// Each is fetched at the version whose signature is named, so every toolkit builds the same calls.
// clang-format off
#define GPUMEM_CUDA_FUNCTIONS(X) \
  X(CtxEnablePeerAccess, 4000) X(CtxGetCurrent, 4000) X(CtxGetDevice, 2000) X(CtxGetId, 12000) \
  X(CtxPopCurrent, 4000) X(CtxPushCurrent, 4000) X(CtxSetCurrent, 4000) X(CtxSynchronize, 2000) \
  X(DeviceCanAccessPeer, 4000) X(DeviceGetAttribute, 2000) X(DeviceGetCount, 2000) \
  X(DeviceGetName, 2000) X(MemFreeHost, 2000) X(MemGetAllocationGranularity, 10020) \
  X(MemHostAlloc, 2020) X(MemsetD2D8Async, 3020) X(ModuleGetFunction, 2000) X(ModuleLoadData, 2000) \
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
  X(UserObjectCreate, 11030)
// clang-format on

// CUmemcpyAttributes, which toolkits before 12.8 lack.
struct BatchAttributes {
  enum Order : int { in_stream_order = 1, during_the_call = 2 };

  Order source_order;
  CUmemLocation source_hint;
  CUmemLocation destination_hint;
  unsigned flags;
};
#if CUDA_VERSION >= 13000
static_assert(sizeof(BatchAttributes) == sizeof(CUmemcpyAttributes) &&
              int{BatchAttributes::in_stream_order} == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM &&
              int{BatchAttributes::during_the_call} == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL);
#endif

struct CudaFunctions {
#define GPUMEM_DECLARE(name, version) PFN_cu##name##_v##version name;
  GPUMEM_CUDA_FUNCTIONS(GPUMEM_DECLARE)
#undef GPUMEM_DECLARE

  // Null on an older driver. Their types are spelt out, since older toolkits lack them.
  CUresult (*StreamGetContexts)(CUstream stream, CUcontext* primary, void** green);  // from 12.5
  CUresult (*MemcpyBatchAsync)(CUdeviceptr* dsts, CUdeviceptr* srcs, size_t* sizes, size_t count,
                               BatchAttributes* attributes, size_t* first_entries,
                               size_t attribute_count, CUstream stream);  // from 13.0
};

extern CudaFunctions cu;

// Starts the driver, without making a context, and fills `cu`. Returns the number of devices.
int load_cuda();

// "12.4" for 12040.
std::string version_text(int version);
// "out of memory (CUDA_ERROR_OUT_OF_MEMORY)".
std::string text_of(CUresult result);
gpumem_status_t status_of(CUresult result);
[[noreturn]] void fail_cuda(CUresult result, const char* doing);

inline void check(CUresult result, const char* doing) {
  if (result != CUDA_SUCCESS) fail_cuda(result, doing);
}

// False for the one error that is an answer, such as "not ready" or "out of memory".
inline bool check_unless(CUresult answer, CUresult result, const char* doing) {
  if (result == answer) return false;
  check(result, doing);
  return true;
}

// For a call that takes memory. Under WSL a full device answers "not ready".
inline bool has_room(CUresult result, const char* doing) {
  return result != CUDA_ERROR_NOT_READY && check_unless(CUDA_ERROR_OUT_OF_MEMORY, result, doing);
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

// A green context is a share of the primary context's multiprocessors. Their memory is one, and a
// wait for the primary context covers them all, so to gpumem their streams are its streams.
inline CUresult context_of_stream(CUstream stream, CUcontext& context) {
  void* green = nullptr;
  return cu.StreamGetContexts ? cu.StreamGetContexts(stream, &context, &green)
                              : cu.StreamGetCtx(stream, &context);
}

// The current context, or the primary one around it. The legacy stream tells, unless asking it
// would end a capture. The per-thread stream will not do: in a green context it crashes driver 580.
inline CUcontext enclosing_context() {
  CUstreamCaptureStatus unused{};
  CUcontext context = nullptr;
  const bool has_answered = cu.StreamIsCapturing(nullptr, &unused) == CUDA_SUCCESS &&
                            context_of_stream(nullptr, context) == CUDA_SUCCESS;
  return has_answered ? context : current_context();
}

inline bool is_current_within(CUcontext context) {
  CUcontext const current = current_context();
  return current == context || (current && enclosing_context() == context);
}

// Makes a context current, and afterwards puts the caller's back. For a call on a default stream a
// green context stays current, since it has default streams of its own.
class Entered {
 public:
  explicit Entered(CUcontext context, bool is_for_default_stream = false)
      : pushed_(is_for_default_stream ? !is_current_within(context)
                                      : context != current_context()) {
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
