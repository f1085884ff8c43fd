// What only CUDA can show: contexts, its error state, lazy loading and the legacy stream.
#include "gpu/cuda_calls.hpp"
#include "support/helpers.hpp"

using namespace test;

namespace {

// Allocates, fills, batches, stages and frees.
void exercise(Stream stream) {
  const Bytes sent = noise(4 * MiB);
  Bytes received(sent.size());
  void* const ptr = allocate(sent.size(), stream);
  ok(gpumem_fill_async(ptr, sent.data(), 16, sent.size(), stream));
  ok(queue(cut(ptr, sent.data(), sent.size()), GPUMEM_H2D, stream));
  ok(queue(cut(ptr, sent.data(), 100, 2), GPUMEM_H2D, stream));
  ok(gpumem_d2h(received.data(), ptr, sent.size(), stream));
  ok(gpumem_free(ptr, stream));
  if (received != sent) throw std::runtime_error("wrong bytes");
}

bool is_primary_context_active() {
  unsigned flags = 0;
  int active = 0;
  cuda_ok(driver_function<PFN_cuDevicePrimaryCtxGetState_v7000>("cuDevicePrimaryCtxGetState", 7000)(
      0, &flags, &active));
  return active;
}

}  // namespace

CONTRACT_TEST("a thread without a context is left without one", "[guest]") {
  CHECK(on_thread([&] {
          for (Stream each : {Stream{}, GPUMEM_STREAM_PER_THREAD, static_cast<Stream>(stream)})
            exercise(each);
          ok(gpumem_trim(0, 0));
          const bool had_none = current_context() == nullptr;
          ok(gpumem_set_device(0));
          return had_none && current_context() != nullptr;
        }).get());
}

TEST_CASE("under a caller's own context gpumem makes no other", "[guest]") {
  if (ran_in_own_process()) return;
  CHECK(device_count() > 0);
  CHECK(stats().reserved_bytes == 0);
  const OwnContext context;
  Stream stream = nullptr;
  ok(gpumem_stream_create(&stream, nullptr));
  exercise(stream);
  exercise(nullptr);
  void* const ptr = allocate(MiB, stream);
  on_thread([&] { ok(gpumem_free(ptr, nullptr)); }).get();
  ok(gpumem_trim(0, 0));
  CHECK(current_context() == context.handle());
  CHECK_FALSE(is_primary_context_active());
}

CONTRACT_TEST("blocks are copied between two contexts", "[guest]") {
  const Bytes sent = noise(4096);
  const Block primary(sent.size(), stream);
  ok(gpumem_h2d(primary, sent.data(), sent.size(), stream));
  const OwnContext context;
  const Block own(sent.size(), nullptr);
  const gpumem_pitched_copy_t halves{sizeof halves, own + 512, 1024, 0, primary + 512,
                                     1024,          0,         512,  4, 1};
  for (size_t row = 0; row < 4096; row += 1024)
    ok(gpumem_d2d(own + row, primary + row, 512, stream));
  ok(gpumem_copy_pitched(&halves, GPUMEM_D2D, nullptr));
  Bytes received(sent.size());
  ok(gpumem_d2h(received.data(), own, sent.size(), stream));
  CHECK(received == sent);
}

CONTRACT_TEST("a batch reaches cudaMalloc memory of another context", "[guest]") {
  const Bytes sent = noise(1200);
  const auto foreign = platform().allocate(GPUMEM_KIND_DEVICE, sent.size());
  {
    const OwnContext context;
    ok(queue(cut(foreign.get(), sent.data(), sent.size()), GPUMEM_H2D, nullptr));
    ok(gpumem_stream_synchronize(nullptr));
  }
  CHECK(read(foreign.get(), sent.size()) == sent);
}

CONTRACT_TEST("the application's error state is neither set nor cleared", "[guest]") {
  void* ptr = nullptr;
  const Block most(free_bytes() / 4 * 3, stream);
  CHECK(gpumem_malloc(&ptr, device_bytes() / 2, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  exercise(stream);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  REQUIRE(cudaMalloc(&ptr, size_t{1} << 50) == cudaErrorMemoryAllocation);
  exercise(stream);
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);

  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  cuda_ok(cudaThreadExchangeStreamCaptureMode(&mode));
  CHECK(mode == cudaStreamCaptureModeGlobal);
}

TEST_CASE("after initialisation the first batch can set a flag that a kernel waits for",
          "[guest][held]") {
  if (ran_in_own_process({"CUDA_MODULE_LOADING=LAZY"})) return;
  const OwnStream waiting;
  const OwnStream setting;
  ok(gpumem_init(0));
  const Block flags(256, setting);
  ok(gpumem_memset_async(flags, 0, 256, setting));
  platform().wait(setting);
  auto* const signals = reinterpret_cast<Signals*>(static_cast<char*>(flags));
  platform().hold(signals, waiting);
  const int one = 1;
  std::vector<gpumem_copy_t> batch = cut(flags + 128, &one, sizeof one);
  batch.push_back({&signals->is_open, &one, sizeof one});
  ok(queue(batch, GPUMEM_H2D, setting));
  platform().wait(waiting);
  CHECK(holds(&signals->has_timed_out, 0, sizeof(int)));
}

CONTRACT_TEST("the legacy stream leaves a blocking stream's capture alone", "[guest]") {
  Stream blocking = nullptr;
  cuda_ok(cudaStreamCreate(&blocking));
  void* const older = allocate(MiB, nullptr);
  platform().begin_capture(blocking);
  void* ptr = nullptr;
  CHECK(gpumem_malloc_sync(&ptr, MiB) == GPUMEM_OK);
  CHECK(gpumem_free(older, nullptr) == GPUMEM_OK);
  CHECK_REFUSED(gpumem_memset_async(ptr, 0, MiB, nullptr), GPUMEM_ERROR_NOT_CAPTURABLE,
                "legacy stream");
  CHECK(gpumem_free_deferred(ptr) == GPUMEM_OK);
  CHECK(platform().end_capture(blocking) != nullptr);
  cuda_ok(cudaStreamDestroy(blocking));
}

CONTRACT_TEST("a capture leaves the application's cache window alone", "[graph]") {
  const Block data(KiB, stream);
  cudaStreamAttrValue value{};
  value.accessPolicyWindow = {data, KiB, 0.5F, cudaAccessPropertyNormal, cudaAccessPropertyNormal};
  REQUIRE(cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value) ==
          cudaSuccess);
  const auto graph = capture(stream, [&] {
    for (int i = 0; i < 2; ++i) ok(gpumem_free(allocate(2 * MiB, stream), stream));
  });
  CHECK(stats().graph_bytes == 4 * MiB);
  REQUIRE(cudaStreamGetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value) ==
          cudaSuccess);
  CHECK(value.accessPolicyWindow.base_ptr == static_cast<void*>(data));
  CHECK(value.accessPolicyWindow.hitRatio == 0.5F);
}
