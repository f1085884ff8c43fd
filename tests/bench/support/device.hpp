// Checked calls, and owners for what the rows need on the device.
#pragma once

#include <cuda_runtime_api.h>
#include <gpumem/gpumem.h>
#include <gpumem/inspect.h>

#include <stdexcept>
#include <string>

#include "harness/json_report.hpp"

namespace bench {

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

inline void check(gpumem_status_t status) {
  if (status != GPUMEM_OK) throw std::runtime_error(gpumem_last_error());
}

inline void require(bool holds, const char* failure) {
  if (!holds) throw std::runtime_error(failure);
}

// A non-blocking stream made by CUDA, which gpumem first hears of in a call that uses it.
class Stream {
 public:
  Stream() { check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  operator cudaStream_t() const { return handle_; }
  void wait() const { check(cudaStreamSynchronize(handle_)); }

 private:
  cudaStream_t handle_ = nullptr;
};

constexpr size_t kThreads = 8;

// The lasting stream of one of kThreads threads.
const Stream& thread_stream(size_t thread = 0);

// A gpumem block. Peers copy to and from the same block, so its placement favours nobody.
class Block {
 public:
  Block(size_t bytes, cudaStream_t stream, gpumem_kind_t kind = GPUMEM_KIND_DEVICE,
        size_t max_bytes = 0);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { gpumem_free(ptr_, stream_); }

  char* data() const { return static_cast<char*>(ptr_); }
  void resize(size_t bytes) { check(gpumem_realloc(&ptr_, bytes, stream_)); }

 private:
  void* ptr_ = nullptr;
  cudaStream_t stream_;
};

gpumem_stats_t device_stats();
size_t free_device_bytes();

// Empties each library's caches and resets its peaks, so that earlier rows leave no mark.
void start_afresh();

// Throws NotRun unless the device can still give `bytes`.
void need_device_memory(size_t bytes);

// What follows `key` and its colon, on the first line that starts with it, or else "unknown".
std::string system_fact(const std::string& path, const std::string& key);

// Prepares device 0 for CUDA and gpumem and describes the machine. Throws if there is no GPU.
Facts open_device();

}  // namespace bench
