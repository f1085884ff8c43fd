// Green contexts: shares of a device's multiprocessors, within its primary context.
#include "gpu/cuda_calls.hpp"
#include "support/helpers.hpp"

namespace test {
namespace {

#define DRIVER_CALL(name, version) driver_function<PFN_##name##_v##version>(#name, version)

class GreenContext {
 public:
  GreenContext() {
    CUdevResource all{};
    CUdevResource share{};
    unsigned groups = 1;
    CUdevResourceDesc description = nullptr;
    cuda_ok(DRIVER_CALL(cuDeviceGetDevResource, 12040)(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    cuda_ok(DRIVER_CALL(cuDevSmResourceSplitByCount, 12040)(&share, &groups, &all, nullptr, 0, 8));
    cuda_ok(DRIVER_CALL(cuDevResourceGenerateDesc, 12040)(&description, &share, 1));
    cuda_ok(
        DRIVER_CALL(cuGreenCtxCreate, 12040)(&green_, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    cuda_ok(
        DRIVER_CALL(cuGreenCtxStreamCreate, 12050)(&stream_, green_, CU_STREAM_NON_BLOCKING, 0));
  }
  GreenContext(const GreenContext&) = delete;
  GreenContext& operator=(const GreenContext&) = delete;
  ~GreenContext() {
    cudaStreamDestroy(stream_);
    destroy_(green_);
  }

  Stream stream() const { return stream_; }
  CUcontext make_current() const {
    CUcontext context = nullptr;
    cuda_ok(DRIVER_CALL(cuCtxFromGreenCtx, 12040)(&context, green_));
    cuda_ok(DRIVER_CALL(cuCtxSetCurrent, 4000)(context));
    return context;
  }

 private:
  CUgreenCtx green_ = nullptr;
  Stream stream_ = nullptr;
  PFN_cuGreenCtxDestroy_v12040 destroy_ = DRIVER_CALL(cuGreenCtxDestroy, 12040);
};

CONTRACT_TEST("a green context's streams work and their blocks outlive it", "[guest][green]") {
  const Bytes sent = noise(12 * MiB);
  const bool is_current = GENERATE(false, true);
  void* block = nullptr;
  {
    const GreenContext green;
    CHECK(on_thread([&] {
            CUcontext const before = is_current ? green.make_current() : nullptr;
            Stream const on = is_current ? nullptr : green.stream();
            block = allocate(sent.size(), on);
            ok(gpumem_fill_async(block, sent.data(), 16, sent.size(), on));
            ok(gpumem_h2d_async(block, sent.data(), sent.size(), on));
            ok(queue(cut(block, sent.data(), MiB), GPUMEM_H2D, on));
            ok(gpumem_stream_synchronize(on));
            return current_context() == before;
          }).get());
  }
  Bytes received(sent.size());
  ok(gpumem_d2h(received.data(), block, sent.size(), stream));
  CHECK((received == sent));
  ok(gpumem_free_sync(block));
}

CONTRACT_TEST("waits for the device cover green contexts", "[guest][green][held]") {
  const GreenContext green;
  const bool is_by_free_sync = GENERATE(true, false);
  ok(gpumem_set_limit(0, 32 * MiB));
  void* const block = allocate_sync(32 * MiB);
  Gate gate(green.stream());
  auto waiting = on_thread([&] {
    ok(is_by_free_sync ? gpumem_free_sync(block) : gpumem_free_deferred(block));
    ok(gpumem_free_deferred(allocate_sync(32 * MiB)));
  });
  CHECK(is_still_running(waiting));
  gate.open();
  waiting.get();
}

}  // namespace
}  // namespace test
