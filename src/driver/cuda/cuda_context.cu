// A context's life, streams and events.
#include "driver/cuda/cuda_context.hpp"

namespace gpumem::internal {
namespace {

// Asks without creating the primary context.
bool retain_if_primary(CUcontext handle, int device) {
  unsigned flags = 0;
  int active = 0;
  check(cu.DevicePrimaryCtxGetState(device, &flags, &active), "asking for the primary context");
  if (!active) return false;
  CUcontext primary = nullptr;
  check(cu.DevicePrimaryCtxRetain(&primary, device), "retaining the primary context");
  if (primary != handle) cu.DevicePrimaryCtxRelease(device);
  return primary == handle;
}

// A call from a stream callback may be refused, which says nothing about the context.
bool still_has_id(CUcontext handle, uint64_t known_id) {
  unsigned long long id = 0;
  const CUresult result = cu.CtxGetId(handle, &id);
  return result == CUDA_ERROR_NOT_PERMITTED || (result == CUDA_SUCCESS && id == known_id);
}

bool is_still_pinned(const void* page) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  const CUresult result = cu.PointerGetAttributes(1, &attribute, &answer, address_of(page));
  return result == CUDA_ERROR_NOT_PERMITTED || type == CU_MEMORYTYPE_HOST;
}

}  // namespace

CudaContext::CudaContext(CUcontext handle, uint64_t id, CudaDevice& gpu, const Kernels& kernels)
    : Context(gpu.ordinal(), gpu.properties()),
      handle_(handle),
      id_(id),
      gpu_(gpu),
      max_pitch_(static_cast<size_t>(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH, device()))),
      reads_pageable_in_place_(device_attribute(
          CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, device())),
      has_batch_(cu.MemcpyBatchAsync && keeps_pinned_addresses()),
      has_cache_windows_(
          device_attribute(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, device()) > 0),
      kernels_(kernels) {
  if (retain_if_primary(handle, device())) return;
  canary_ = std::make_unique<Canary>();
  check(cu.MemHostRegister(canary_.get(), sizeof(Canary), CU_MEMHOSTREGISTER_PORTABLE),
        "pinning a page");
  // Otherwise the context would be taken for lost, and its live blocks unmapped.
  if (is_still_pinned(canary_.get())) return;
  cu.MemHostUnregister(canary_.get());
  fail(GPUMEM_ERROR_UNSUPPORTED, "on device %d gpumem works only in the primary context", device());
}

[[gnu::hot]] bool CudaContext::is_alive() noexcept {
  if (lost_.load(std::memory_order_relaxed)) return false;
  const bool alive = is_primary() || handle_ == current_context() ? still_has_id(handle_, id_)
                                                                  : is_still_pinned(canary_.get());
  if (!alive) lost_ = true;
  return alive;
}

[[gnu::hot]] CUcontext CudaContext::checked_handle() {
  if (!is_alive()) {
    fail(GPUMEM_ERROR_DEVICE_LOST, "the context on device %d was destroyed or reset", device());
  }
  return handle_;
}

void CudaContext::wait_for_all_streams() {
  const Scope scope(*this);
  check(cu.CtxSynchronize(), "waiting for the device");
}

void CudaContext::wait_sparing_captures() {
  const Scope scope(*this);
  if (!wait_in_free_.wait()) wait_for_all_streams();
}

bool CudaContext::can_spare_captures() {
  const Scope scope(*this);
  return wait_in_free_.does_wait();
}

Stream CudaContext::create_stream(int priority) {
  const Scope scope(*this);
  Stream stream = nullptr;
  check(cu.StreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority),
        "creating a stream");
  return stream;
}

void CudaContext::destroy_stream(Stream stream) noexcept {
  give_back([&] { cu.StreamDestroy(stream); });
}

[[gnu::hot]] bool CudaContext::is_idle(Stream stream) {
  const Scope scope(*this, stream);
  return check_unless(CUDA_ERROR_NOT_READY, cu.StreamQuery(stream), "querying the stream");
}

[[gnu::hot]] void CudaContext::wait_for(Stream stream) {
  const Scope scope(*this, stream);
  check(cu.StreamSynchronize(stream), "waiting for the stream");
}

void CudaContext::drain(Stream stream) noexcept {
  give_back([&] { cu.StreamSynchronize(stream); }, stream);
}

void CudaContext::add_callback(Stream stream, gpumem_stream_callback_t callback, void* data) {
  const Scope scope(*this, stream);
  check(cu.LaunchHostFunc(stream, callback, data), "queuing a callback");
}

Event CudaContext::create_event(bool timed) {
  const Scope scope(*this);
  Event event = nullptr;
  check(cu.EventCreate(&event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING),
        "creating an event");
  return event;
}

void CudaContext::destroy_event(Event event) noexcept {
  give_back([&] { cu.EventDestroy(event); });
}

void CudaContext::record(Event event, Stream stream) {
  const Scope scope(*this, stream);
  check(cu.EventRecord(event, stream), "recording an event");
}

void CudaContext::order_after(Stream stream, Event event) {
  const Scope scope(*this, stream);
  check(cu.StreamWaitEvent(stream, event, CU_EVENT_WAIT_DEFAULT), "waiting for an event");
}

}  // namespace gpumem::internal
