// The driver's streams, events and captures, and the work that it queues.
#include <cstring>

#include "stand_in/modelled_calls.hpp"

namespace test {
namespace {

char fill_kernel = 0;

struct UserObject {
  CUhostFn callback;
  void* data;
};

// A stream's L2 cache window.
CUstreamAttrValue& window_of(CUstream stream) {
  static std::mutex mutex;
  static auto* const by_id = new std::map<uint64_t, CUstreamAttrValue>;
  const uint64_t id = model_for(stream).HostContext::identify(stream).id;
  const std::lock_guard lock(mutex);
  return (*by_id)[id];
}

CUstreamCaptureStatus status_of(gm::Capture capture) {
  if (capture == gm::Capture::none) return CU_STREAM_CAPTURE_STATUS_NONE;
  return capture == gm::Capture::active ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                        : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

void copy(gm::Address dst, gm::Address src, size_t bytes, gm::Direction direction,
          CUstream stream) {
  model_for(stream).copy({from_copy(dst)}, {from_copy(src)}, bytes, direction, stream);
}

template <class Box>
void copy_box(const Box& box, gm::Context* to, gm::Context* from, CUstream stream) {
  const gm::Direction direction = box.dstMemoryType == CU_MEMORYTYPE_HOST   ? GPUMEM_D2H
                                  : box.srcMemoryType == CU_MEMORYTYPE_HOST ? GPUMEM_H2D
                                                                            : GPUMEM_D2D;
  model_for(stream).copy_box({box.dstDevice, box.dstPitch, box.dstPitch * box.dstHeight, to},
                             {box.srcDevice, box.srcPitch, box.srcPitch * box.srcHeight, from},
                             {box.WidthInBytes, box.Height, box.Depth}, direction, stream);
}

// gpumem's two kernels.
void launch(CUfunction kernel, CUstream stream, void** arguments) {
  const gm::Address first = from_kernel(*static_cast<gm::Address*>(arguments[0]));
  const size_t count = *static_cast<size_t*>(arguments[1]);
  if (static_cast<void*>(kernel) == &fill_kernel) {
    gm::Pattern pattern = *static_cast<gm::Pattern*>(arguments[2]);
    std::rotate(pattern.begin(), pattern.begin() + first % pattern.size(), pattern.end());
    return model_for(stream).fill(first, pattern, count, stream);
  }
  model_for(stream).enqueue(stream, [list = reinterpret_cast<const gm::Piece*>(first), count] {
    for (const gm::Piece* piece = list; piece < list + count; ++piece) {
      std::memcpy(bytes_behind(from_kernel(piece->dst), piece->bytes),
                  bytes_behind(from_kernel(piece->src), piece->bytes), piece->bytes);
    }
  });
}

void add_stream_calls(Calls& calls) {
  calls.add(CALL(StreamCreateWithPriority), [](CUstream* stream, unsigned /*flags*/, int priority) {
    *stream = current_model().create_stream(priority);
  });
  calls.add(CALL(StreamDestroy), [](CUstream stream) { model_for(stream).destroy_stream(stream); });
  calls.add(CALL(StreamQuery), [](CUstream stream) {
    return unless(model_for(stream).is_idle(stream), CUDA_ERROR_NOT_READY);
  });
  calls.add(CALL(StreamSynchronize), [](CUstream stream) { model_for(stream).wait_for(stream); });
  calls.add(CALL(StreamWaitEvent), [](CUstream stream, CUevent event, unsigned /*flags*/) {
    model_for(stream).order_after(stream, event);
  });
  calls.add(CALL(LaunchHostFunc), [](CUstream stream, CUhostFn callback, void* data) {
    model_for(stream).add_callback(stream, callback, data);
  });
  calls.add(CALL(EventCreate), [](CUevent* event, unsigned flags) {
    *event = current_model().create_event(!(flags & CU_EVENT_DISABLE_TIMING));
  });
  calls.add(CALL(EventDestroy), [](CUevent event) { current_model().destroy_event(event); });
  calls.add(CALL(EventRecord),
            [](CUevent event, CUstream stream) { model_for(stream).record(event, stream); });
  calls.add(CALL(EventQuery),
            [](CUevent event) { return unless(model().is_complete(event), CUDA_ERROR_NOT_READY); });
  calls.add(CALL(EventSynchronize), [](CUevent event) { model().wait_for(event); });
  calls.add(CALL(EventElapsedTime),
            [](float* ms, CUevent start, CUevent end) { *ms = model().elapsed_ms(start, end); });
}

void add_capture_calls(Calls& calls) {
  calls.add(CALL(StreamGetId), [](CUstream stream, auto* id) {
    const gm::StreamIdentity identity = model_for(stream).identify(stream);
    // As in CUDA, the question ends a capture.
    if (identity.capture != gm::Capture::none) model_for(stream).is_idle(stream);
    *id = identity.id;
  });
  calls.add(CALL(StreamIsCapturing), [](CUstream stream, CUstreamCaptureStatus* status) {
    *status = status_of(model_for(stream).identify(stream).capture);
  });
  // A capturing stream stands for its graph.
  calls.add(CALL(StreamGetCaptureInfo),
            [](CUstream stream, auto* status, auto* id, CUgraph* graph, auto... /*tips*/) {
              const gm::StreamIdentity identity = model_for(stream).identify(stream);
              *status = status_of(identity.capture);
              if (id) *id = identity.id;
              if (graph) *graph = reinterpret_cast<CUgraph>(stream);
            });
  calls.add(CALL(UserObjectCreate),
            [](CUuserObject* object, void* data, CUhostFn callback, auto... /*counts*/) {
              *object = reinterpret_cast<CUuserObject>(new UserObject{callback, data});
            });
  calls.add(CALL(GraphRetainUserObject),
            [](CUgraph graph, CUuserObject object, auto... /*counts*/) {
              const std::unique_ptr<UserObject> moved(reinterpret_cast<UserObject*>(object));
              auto* const stream = reinterpret_cast<CUstream>(graph);
              model_for(stream).on_graph_gone(stream, moved->callback, moved->data);
            });
  calls.add(CALL(StreamGetAttribute), [](CUstream stream, auto /*name*/, CUstreamAttrValue* value) {
    *value = window_of(stream);
  });
  calls.add(CALL(StreamSetAttribute),
            [](CUstream stream, auto /*name*/, const CUstreamAttrValue* value) {
              window_of(stream) = *value;
            });
}

void add_copy_calls(Calls& calls) {
  calls.add(CALL(MemcpyAsync), [](CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream) {
    copy(dst, src, bytes, gm::kAnyDirection, stream);
  });
  calls.add(CALL(MemcpyHtoDAsync),
            [](CUdeviceptr dst, const void* src, size_t bytes, CUstream stream) {
              copy(dst, gm::address_of(src), bytes, GPUMEM_H2D, stream);
            });
  calls.add(CALL(MemcpyDtoHAsync), [](void* dst, CUdeviceptr src, size_t bytes, CUstream stream) {
    copy(gm::address_of(dst), src, bytes, GPUMEM_D2H, stream);
  });
  calls.add(CALL(MemcpyDtoDAsync),
            [](CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream) {
              copy(dst, src, bytes, GPUMEM_D2D, stream);
            });
  calls.add(CALL(MemcpyPeerAsync), [](CUdeviceptr dst, CUcontext to, CUdeviceptr src,
                                      CUcontext from, size_t bytes, CUstream stream) {
    model_for(stream).copy({dst, 0, 0, &model_of(to)}, {src, 0, 0, &model_of(from)}, bytes,
                           GPUMEM_D2D, stream);
  });
  calls.add(CALL(Memcpy3DAsync), [](const CUDA_MEMCPY3D* box, CUstream stream) {
    copy_box(*box, nullptr, nullptr, stream);
  });
  calls.add(CALL(Memcpy3DPeerAsync), [](const CUDA_MEMCPY3D_PEER* box, CUstream stream) {
    copy_box(*box, &model_of(box->dstContext), &model_of(box->srcContext), stream);
  });
  calls.add(CALL(MemcpyBatchAsync), [](auto* dsts, auto* srcs, size_t* sizes, size_t count,
                                       gm::BatchAttributes* attributes, size_t* /*first*/,
                                       size_t /*kinds*/, CUstream stream) {
    if (!stream) throw CUDA_ERROR_INVALID_VALUE;
    const bool is_pageable = attributes->source_order == gm::BatchAttributes::during_the_call;
    for (size_t i = 0; i < count; ++i) {
      copy(from_kernel(dsts[i]), from_kernel(srcs[i]), sizes[i],
           is_pageable ? GPUMEM_H2D : gm::kAnyDirection, stream);
    }
  });
}

}  // namespace

void add_work_calls(Calls& calls) {
  add_stream_calls(calls);
  add_capture_calls(calls);
  add_copy_calls(calls);
  calls.add(CALL(MemsetD8Async),
            [](CUdeviceptr dst, unsigned char byte, size_t bytes, CUstream stream) {
              gm::Pattern pattern;
              pattern.fill(byte);
              model_for(stream).fill(from_kernel(dst), pattern, bytes, stream);
            });
  calls.add(CALL(MemsetD2D8Async), [](CUdeviceptr dst, size_t pitch, unsigned char byte,
                                      size_t width, size_t rows, CUstream stream) {
    unsigned char* const first = bytes_behind(from_kernel(dst), (rows - 1) * pitch + width);
    model_for(stream).enqueue(stream, [=] {
      for (size_t row = 0; row < rows; ++row) std::memset(first + row * pitch, byte, width);
    });
  });
  calls.add(CALL(ModuleLoadData),
            [](CUmodule* /*module*/, const void* /*image*/) { current_model(); });
  calls.add(CALL(ModuleGetFunction), [](CUfunction* kernel, CUmodule /*module*/, const char* name) {
    *kernel = reinterpret_cast<CUfunction>(&fill_kernel + (name != std::string("fill_kernel")));
  });
  calls.add(
      CALL(LaunchKernel),
      [](CUfunction kernel, unsigned /*x*/, unsigned /*y*/, unsigned /*z*/, unsigned /*block_x*/,
         unsigned /*block_y*/, unsigned /*block_z*/, unsigned /*shared*/, CUstream stream,
         void** arguments, void** /*extra*/) { launch(kernel, stream, arguments); });
}

}  // namespace test
