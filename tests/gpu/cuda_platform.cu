// The platform as it really is. It has a CUDA runtime of its own, as any application does.
#include <catch2/catch_test_macros.hpp>

#include "gpu/cuda_calls.hpp"
#include "support/helpers.hpp"

namespace test {
namespace {

constexpr unsigned kThreads = 256;

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void write_kernel(unsigned char* dst, unsigned char byte, size_t bytes) {
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < bytes; i += gridDim.x * kThreads)
    dst[i] = byte;
}

__global__ void expect_kernel(const unsigned char* src, unsigned char byte, size_t bytes,
                              Signals* signals) {
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < bytes; i += gridDim.x * kThreads) {
    if (src[i] != byte) signals->mismatches = 1;
  }
}

__global__ void hold_kernel(volatile Signals* signals, unsigned long long limit) {
  for (const auto start = nanoseconds(); !signals || !signals->is_open;) {
    if (nanoseconds() - start < limit) continue;
    if (signals) signals->has_timed_out = 1;
    return;
  }
}

unsigned blocks_for(size_t bytes) {
  return static_cast<unsigned>(std::min<size_t>(bytes / kThreads + 1, 512));
}

class CudaGraph final : public Graph {
 public:
  explicit CudaGraph(cudaGraph_t graph) : graph_(graph) {}
  ~CudaGraph() override { cudaGraphDestroy(graph_); }

  Executable instantiate() override {
    cudaGraphExec_t made = nullptr;
    cuda_ok(cudaGraphInstantiate(&made, graph_));
    const std::shared_ptr<CUgraphExec_st> executable(made, cudaGraphExecDestroy);
    return [executable](Stream stream) { cuda_ok(cudaGraphLaunch(executable.get(), stream)); };
  }

 private:
  cudaGraph_t graph_;
};

class CudaPlatform final : public Platform {
 public:
  CudaPlatform() {
    load_kernels();
    reader_ = create_stream(0);
  }

  Stream create_stream(int device) override {
    int before = 0;
    cuda_ok(cudaGetDevice(&before));
    if (device != before) cuda_ok(cudaSetDevice(device));
    Stream stream = nullptr;
    cuda_ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (device != before) cuda_ok(cudaSetDevice(before));
    return stream;
  }
  void destroy_stream(Stream stream) override { cudaStreamDestroy(stream); }
  void wait(Stream stream) override { cuda_ok(cudaStreamSynchronize(stream)); }
  void wait_for_all() override { cuda_ok(cudaDeviceSynchronize()); }

  std::shared_ptr<void> allocate(gpumem_kind_t kind, size_t bytes) override {
    void* ptr = nullptr;
    const cudaError_t error = kind == GPUMEM_KIND_DEVICE ? cudaMalloc(&ptr, bytes)
                              : kind == GPUMEM_KIND_PINNED
                                  ? cudaHostAlloc(&ptr, bytes, cudaHostAllocPortable)
                                  : cudaMallocManaged(&ptr, bytes);
    if (error != cudaSuccess) cudaGetLastError();
    return {ptr, kind == GPUMEM_KIND_PINNED ? cudaFreeHost : cudaFree};
  }

  void write(void* dst, int byte, size_t bytes, Stream stream) override {
    write_kernel<<<blocks_for(bytes), kThreads, 0, stream>>>(
        static_cast<unsigned char*>(dst), static_cast<unsigned char>(byte), bytes);
    cuda_ok(cudaGetLastError());
  }
  void expect(const void* src, int byte, size_t bytes, Signals* signals, Stream stream) override {
    expect_kernel<<<blocks_for(bytes), kThreads, 0, stream>>>(
        static_cast<const unsigned char*>(src), static_cast<unsigned char>(byte), bytes, signals);
    cuda_ok(cudaGetLastError());
  }
  void hold(Signals* signals, Stream stream) override {
    hold_kernel<<<1, 1, 0, stream>>>(signals, kGateSeconds * 1'000'000'000ULL);
    cuda_ok(cudaGetLastError());
  }
  void dawdle(int microseconds, Stream stream) override {
    hold_kernel<<<1, 1, 0, stream>>>(nullptr, static_cast<unsigned>(microseconds) * 1000ULL);
    cuda_ok(cudaGetLastError());
  }
  void fault(Stream stream) override { write_kernel<<<1, 1, 0, stream>>>(nullptr, 0, 1); }

  void download(void* dst, const void* src, size_t bytes) override {
    cuda_ok(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyDefault, reader_));
    wait(reader_);
  }

  void begin_capture(Stream stream, bool is_relaxed) override {
    cuda_ok(cudaStreamBeginCapture(
        stream, is_relaxed ? cudaStreamCaptureModeRelaxed : cudaStreamCaptureModeGlobal));
  }
  void order_in_capture(Stream later, Stream earlier) override {
    cudaEvent_t event = nullptr;
    cuda_ok(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cuda_ok(cudaEventRecord(event, earlier));
    cuda_ok(cudaStreamWaitEvent(later, event));
    cuda_ok(cudaEventDestroy(event));
  }
  std::unique_ptr<Graph> end_capture(Stream stream) override {
    cudaGraph_t graph = nullptr;
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess)
      return std::make_unique<CudaGraph>(graph);
    cudaGetLastError();
    return nullptr;
  }

  // A library that is built with the tests does so in every trim.
  void validate(int device) override { ok(gpumem_trim(device, SIZE_MAX)); }

  void in_doomed_context(const std::function<void()>& work) override {
    const OwnContext context;
    load_kernels();
    work();
    wait_for_all();
  }

 private:
  // A first launch would wait for every gate.
  static void load_kernels() {
    cudaFuncAttributes unused{};
    cuda_ok(cudaFuncGetAttributes(&unused, write_kernel));
    cuda_ok(cudaFuncGetAttributes(&unused, expect_kernel));
    cuda_ok(cudaFuncGetAttributes(&unused, hold_kernel));
  }

  Stream reader_ = nullptr;
};

}  // namespace

void require_platform() {
  // With the default of 8, streams share queues, and one stream's gate would hold up another.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  int devices = 0;
  if (cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0) return;
  const char* const required = std::getenv("GPUMEM_TEST_REQUIRE_GPU");
  if (required && required == std::string("1")) FAIL("there is no GPU");
  SKIP("there is no GPU");
}

Platform& platform() {
  static Platform* const cuda = (require_platform(), new CudaPlatform);
  return *cuda;
}

}  // namespace test
