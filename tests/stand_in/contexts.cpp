// The driver itself, its devices and their contexts.
#include <cstdlib>
#include <cstring>

#include "stand_in/modelled_calls.hpp"

namespace test {
namespace {

CUctx_st primaries[ModelDriver::kDevices];

// An array, since a container would be destroyed before the thread's last calls.
thread_local CUcontext stack[8] = {};
thread_local size_t top = 0;

int device_of(CUcontext context) { return static_cast<int>(context - primaries); }

bool is_active(CUcontext context) {
  ModelContext* const modelled = context->model;
  return modelled && modelled->is_alive();
}

CUcontext context_of(CUstream stream) {
  ModelContext& modelled = model_for(stream);
  // The test's own calls create contexts without a word to this file, as CUDA's runtime does.
  if (modelled.is_alive()) primaries[modelled.device()].model = &modelled;
  return &primaries[modelled.device()];
}

void name_error(CUresult error, const char** name) {
  static const auto* const names = new std::map<CUresult, const char*>{
      {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
      {CUDA_ERROR_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED"},
      {CUDA_ERROR_NO_BINARY_FOR_GPU, "CUDA_ERROR_NO_BINARY_FOR_GPU"},
      {CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {CUDA_ERROR_UNKNOWN, "CUDA_ERROR_UNKNOWN"}};
  *name = names->count(error) ? names->at(error) : nullptr;
}

void add_device_calls(Calls& calls) {
  calls.add("cuInit", PFN_cuInit_v2000{}, [](unsigned /*flags*/) {
    const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (visible && std::strcmp(visible, "-1") == 0) throw CUDA_ERROR_NO_DEVICE;
  });
  calls.add(CALL(GetErrorName), [](auto... arguments) { name_error(arguments...); });
  calls.add(CALL(GetErrorString), [](CUresult error, const char** text) {
    *text = error == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED ? "already pinned" : "refused";
  });
  calls.add(CALL(DeviceGetCount), [](int* count) { *count = model().device_count(); });
  calls.add(CALL(DeviceGetName), [](char* name, int room, CUdevice device) {
    std::snprintf(name, static_cast<size_t>(room), "stand-in GPU %d", device);
  });
  calls.add(CALL(DeviceTotalMem),
            [](size_t* bytes, CUdevice /*device*/) { *bytes = ModelDriver::kDeviceBytes; });
  // It has every feature that the quirks do not take away.
  calls.add(CALL(DeviceGetAttribute), [](int* value, CUdevice_attribute name, CUdevice /*device*/) {
    *value = name == CU_DEVICE_ATTRIBUTE_MAX_PITCH
                 ? INT32_MAX
                 : name != CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
  });
  calls.add(CALL(DeviceCanAccessPeer),
            [](int* can, auto... /*devices*/) { *can = profile().has_peer_path; });
  calls.add(CALL(CtxEnablePeerAccess), [](CUcontext peer, unsigned /*flags*/) {
    if (!profile().has_peer_path) throw CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    model().enable_peer_access(current_model().device(), device_of(peer));
  });
}

}  // namespace

ModelContext& model_of(CUcontext context) {
  if (!context) throw CUDA_ERROR_INVALID_CONTEXT;
  if (!is_active(context)) throw CUDA_ERROR_CONTEXT_IS_DESTROYED;
  return *context->model;
}

ModelContext& current_model() { return model_of(stack[top]); }

ModelContext& model_for(CUstream stream) {
  return gm::is_default(stream) ? current_model() : model().model_of(stream);
}

bool has_current_context() { return stack[top] && is_active(stack[top]); }

CUcontext primary_context(int device) {
  primaries[device].model = &model().model_on(device);
  return &primaries[device];
}

void add_context_calls(Calls& calls) {
  add_device_calls(calls);
  calls.add(CALL(DevicePrimaryCtxRetain),
            [](CUcontext* context, CUdevice device) { *context = primary_context(device); });
  calls.add(CALL(DevicePrimaryCtxRelease), [](CUdevice /*device*/) {});
  calls.add(CALL(DevicePrimaryCtxGetState), [](CUdevice device, unsigned* /*flags*/, int* active) {
    *active = is_active(&primaries[device]);
  });
  calls.add(CALL(CtxGetCurrent), [](CUcontext* context) { *context = stack[top]; });
  calls.add(CALL(CtxSetCurrent), [](CUcontext context) {
    // For the test's own calls on default streams.
    model().select_device(context ? device_of(context) : 0);
    stack[top] = context;
  });
  calls.add(CALL(CtxPushCurrent), [](CUcontext context) { stack[++top] = context; });
  calls.add(CALL(CtxPopCurrent), [](CUcontext* context) { *context = stack[top--]; });
  calls.add(CALL(CtxGetDevice), [](CUdevice* device) { *device = current_model().device(); });
  // The model keeps every context that it has made, so an address is never used twice.
  calls.add(CALL(CtxGetId),
            [](CUcontext context, auto* id) { *id = gm::address_of(&model_of(context)); });
  calls.add(CALL(CtxSynchronize), [] {
    current_model().wait_for_all_streams();
    current_model().begin_call();
  });
  calls.add(CALL(StreamGetCtx),
            [](CUstream stream, CUcontext* context) { *context = context_of(stream); });
  calls.add(CALL(StreamGetContexts), [](CUstream stream, CUcontext* context, void** /*green*/) {
    *context = context_of(stream);
  });
  calls.add(CALL(ThreadExchangeStreamCaptureMode), [](CUstreamCaptureMode* /*mode*/) {});
}

}  // namespace test
