// Devices, and finding the context that a call means.
#include <vector>

#include "base/atomics.hpp"
#include "driver/cuda/cuda_context.hpp"
#include "driver/cuda/open.hpp"

namespace gpumem::internal {
namespace {

StreamIdentity identify_capture(Stream stream) {
  CUstreamCaptureStatus status{};
  cuuint64_t id = 0;
  check(cu.StreamGetCaptureInfo(stream, &status, &id, nullptr, nullptr, nullptr),
        "identifying the capture");
  return {id, status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? Capture::active : Capture::adjacent};
}

// Asking a capturing stream for its id would end the capture, hence the order.
CUresult try_identify(Stream stream, StreamIdentity& identity) {
  CUstreamCaptureStatus status{};
  const CUresult result = cu.StreamIsCapturing(stream, &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
    identity = {0, Capture::adjacent};
    return CUDA_SUCCESS;
  }
  if (result != CUDA_SUCCESS) return result;
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) {
    identity = identify_capture(stream);
    return CUDA_SUCCESS;
  }
  unsigned long long id = 0;
  const CUresult named = cu.StreamGetId(stream, &id);
  identity = {id, Capture::none};
  return named;
}

// Whether the stream can be asked without entering a context.
bool is_meant_as_is(Stream stream, Context* home) {
  if (!is_default(stream)) return true;
  CUcontext const current = current_context();
  return home ? current == static_cast<CudaContext*>(home)->handle() : current != nullptr;
}

class CudaDriver final : public Driver {
 public:
  CudaDriver() : primaries_(static_cast<size_t>(load_cuda())) {}

  int device_count() const override { return static_cast<int>(primaries_.size()); }

  gpumem_device_properties_t properties(int device) override { return gpu(device).properties(); }

  int current_device() override {
    CUcontext const current = current_context();
    if (!current) return 0;
    // After a reset the primary context stays current, but answers no questions.
    for (const CudaContext* primary : primaries_) {
      if (primary && primary->handle() == current) return primary->device();
    }
    CUdevice device = 0;
    check(cu.CtxGetDevice(&device), "finding the current device");
    return device;
  }

  void select_device(int device) override {
    check(cu.CtxSetCurrent(primary_of(device).handle()), "selecting the device");
  }

  Address selection() override { return address_of(current_context()); }

  void restore_selection(Address saved) override {
    check(cu.CtxSetCurrent(reinterpret_cast<CUcontext>(saved)), "restoring the context");
  }

  void enable_peer_access(int device, int peer) override {
    int possible = 0;
    check(cu.DeviceCanAccessPeer(&possible, device, peer), "asking about peer access");
    if (!possible) fail(GPUMEM_ERROR_UNSUPPORTED, "device %d cannot reach device %d", device, peer);
    CUcontext const theirs = context_on(peer).checked_handle();
    const Entered entered(context_on(device).checked_handle());
    const RelaxedCapture relaxed;
    check_unless(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cu.CtxEnablePeerAccess(theirs, 0),
                 "enabling peer access");
    peers_.enable(device, peer);
  }

  bool has_peer_access(int device, int peer) override { return peers_.is_enabled(device, peer); }

  CudaContext& context_on(int device) override {
    // The usual case takes two calls to the driver rather than four.
    CudaContext* const primary = primaries_[static_cast<size_t>(device)];
    if (primary && primary->handle() == current_context() && primary->is_alive()) return *primary;
    CudaContext* const current = current_on(device);
    return current ? *current : primary_of(device);
  }

  CudaContext& context_of(Stream stream, Context* home) override {
    if (!is_default(stream)) {
      CUcontext handle = nullptr;
      check(context_of_stream(stream, handle), "finding the stream's context");
      return context_for(handle);
    }
    if (!home) return context_on(current_device());
    CudaContext* const current = current_on(home->device());
    return current ? *current : static_cast<CudaContext&>(*home);
  }

  [[gnu::hot]] StreamIdentity identify(Stream stream, Context* home) override {
    StreamIdentity identity{};
    if (is_meant_as_is(stream, home) && try_identify(stream, identity) == CUDA_SUCCESS)
      return identity;
    const Entered entered(context_of(stream, home).checked_handle(), is_default(stream));
    check(try_identify(stream, identity), "identifying the stream");
    return identity;
  }

  bool is_executing(Stream stream) override {
    CUstreamCaptureStatus status{};
    return cu.StreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
  }

  PointerFacts describe(Address address) override { return describe_pointer(address); }

  Address host_address(Address /*address*/) override {
    fail(GPUMEM_ERROR_UNSUPPORTED,
         "only the host back end takes stand-ins for kernels; launch the kernel, or set "
         "GPUMEM_BACKEND=host");
  }

  bool is_complete(Event event) override {
    const RelaxedCapture relaxed;
    return check_unless(CUDA_ERROR_NOT_READY, cu.EventQuery(event), "querying an event");
  }

  void wait_for(Event event) override {
    const RelaxedCapture relaxed;
    check(cu.EventSynchronize(event), "waiting for an event");
  }

  float elapsed_ms(Event start, Event end) override {
    const RelaxedCapture relaxed;
    float ms = 0;
    check(cu.EventElapsedTime(&ms, start, end), "timing two recorded, timed and complete events");
    return ms;
  }

 private:
  CudaDevice& gpu(int ordinal) {
    return gpus_.find_or_add([&](const CudaDevice& known) { return known.ordinal() == ordinal; },
                             [&] { return &gpus_.add(ordinal, peers_); });
  }

  // The current context, if it is on `device` and alive.
  CudaContext* current_on(int device) {
    CUcontext const current = current_context();
    unsigned long long id = 0;
    if (!current || cu.CtxGetId(current, &id) != CUDA_SUCCESS || current_device() != device) {
      return nullptr;
    }
    for (CudaContext& known : contexts_) {
      if (known.id() == id) return &known;
    }
    return &context_for(enclosing_context());
  }

  CudaContext& primary_of(int device) {
    CudaContext* const known = primaries_[static_cast<size_t>(device)];
    if (known && known->is_alive()) return *known;
    const RelaxedCapture relaxed;
    CUcontext handle = nullptr;
    check(cu.DevicePrimaryCtxRetain(&handle, device), "creating the device's context");
    return context_for(handle);
  }

  // Handles are reused, ids are not.
  CudaContext& context_for(CUcontext handle) {
    unsigned long long id = 0;
    check(cu.CtxGetId(handle, &id), "identifying a context");
    return contexts_.find_or_add([&](const CudaContext& known) { return known.id() == id; },
                                 [&] { return &add_context(handle, id); });
  }

  CudaContext& add_context(CUcontext handle, uint64_t id) {
    const Entered entered(handle);
    const RelaxedCapture relaxed;
    CudaDevice& device = gpu(current_device());
    // These two come first, since the context copies the device's properties.
    device.try_out_mapping();
    const Kernels kernels(device);
    CudaContext& added = contexts_.add(handle, id, device, kernels);
    if (added.is_primary()) primaries_[static_cast<size_t>(device.ordinal())] = &added;
    return added;
  }

  AppendOnlyList<CudaDevice> gpus_;
  std::vector<std::atomic<CudaContext*>> primaries_;
  AppendOnlyList<CudaContext> contexts_;
  Peers peers_;
};

}  // namespace

std::unique_ptr<Driver> open_cuda_driver() { return std::make_unique<CudaDriver>(); }

}  // namespace gpumem::internal
