// What a context knows of a capture: its branches, and the end of its graph.
#include "driver/cuda/cuda_context.hpp"

namespace gpumem::internal {
namespace {

// A fraction that depends on the handle, so that a number is not taken for another stream's when
// the application copies attributes between streams.
float seal_for(Stream stream) {
  constexpr Address kPrime = 16'777'213;  // the largest that a float holds exactly
  return static_cast<float>(address_of(stream) % kPrime + 1) / (1 << 24);
}

}  // namespace

// CUDA refuses to give a capturing stream's id. Nor will the handle do: a stream can be destroyed
// in mid-capture, and its handle given to a branch that runs beside its work. So the stream gets a
// number, in the address of its L2 cache window. That has no effect while the window's size is
// zero, and a new stream starts without it.
uint64_t CudaContext::branch_of(Stream capturing) {
  static std::atomic<uint64_t> last_number{0};
  constexpr CUstreamAttrID kWindow = CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW;
  const Scope scope(*this, capturing);
  CUstreamAttrValue value{};
  CUaccessPolicyWindow& window = value.accessPolicyWindow;
  const bool is_unused = has_cache_windows_ &&
                         cu.StreamGetAttribute(capturing, kWindow, &value) == CUDA_SUCCESS &&
                         window.num_bytes == 0;
  if (!is_unused) return 0;
  if (window.hitRatio != seal_for(capturing)) {
    window.hitRatio = seal_for(capturing);
    window.base_ptr = pointer_to(++last_number * 4 * KiB);
    if (cu.StreamSetAttribute(capturing, kWindow, &value) != CUDA_SUCCESS) return 0;
  }
  return address_of(window.base_ptr);
}

void CudaContext::on_graph_gone(Stream capturing, gpumem_stream_callback_t callback, void* data) {
  const Scope scope(*this, capturing);
  CUstreamCaptureStatus status{};
  CUgraph graph = nullptr;
  check(cu.StreamGetCaptureInfo(capturing, &status, nullptr, &graph, nullptr, nullptr),
        "finding the captured graph");
  CUuserObject object = nullptr;
  check(cu.UserObjectCreate(&object, data, callback, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        "watching the captured graph");
  // On failure the object is kept: releasing it would run a callback that the caller has given up.
  check(cu.GraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE),
        "watching the captured graph");
}

}  // namespace gpumem::internal
