// The one interface through which every allocator is timed, so that all pay the same for a call.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <optional>
#include <stdexcept>

namespace bench {

// What an allocator throws when it finds no room for a request.
struct Refused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The bytes that an allocator has from the driver.
struct Reserved {
  size_t now;
  size_t peak;
};

inline double ratio(size_t bytes, size_t other_bytes) {
  return static_cast<double>(bytes) / static_cast<double>(other_bytes);
}

// Thread-safe. Errors are exceptions.
class Allocator {
 public:
  Allocator() = default;
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  virtual ~Allocator() = default;

  virtual void* allocate(size_t bytes, cudaStream_t stream) = 0;
  virtual void release(void* ptr, size_t bytes, cudaStream_t stream) = 0;

  // Waits for `stream`, by the allocator's own call if it has one.
  virtual void wait(cudaStream_t stream) {
    const cudaError_t error = cudaStreamSynchronize(stream);
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
  }

  // Returns cached memory to the driver, if the allocator has a way to.
  virtual void trim() {}

  // Empty for an allocator that cannot tell, or that was given its memory beforehand.
  virtual std::optional<Reserved> reserved() const { return std::nullopt; }

  // Peak reserved bytes over peak live bytes, from an allocator that can tell.
  virtual std::optional<double> reserved_per_live() const { return std::nullopt; }
};

// The export of a module that reads files.
extern "C" void gpumem_bench_read_file(const char* path, void* dst, size_t bytes, unsigned threads);

// The export of an allocator's module. The module says what `bytes` sets. The caller owns the
// result.
extern "C" Allocator* gpumem_bench_make_allocator(const char* variant, size_t bytes);

}  // namespace bench
