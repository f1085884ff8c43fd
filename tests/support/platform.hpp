// What an application does behind gpumem's back. One implementation calls CUDA; the other models it
// on the host back end. The contract suite is written against this, and so runs on both.
#pragma once

#include <gpumem/gpumem.h>

#include <functional>
#include <memory>

// The stand-in for the driver defines it, to export its platform.
#ifndef GPUMEM_TEST_SHARED
#define GPUMEM_TEST_SHARED
#endif

namespace test {

using Stream = gpumem_stream_t;

// Words that both the host and "kernels" can reach.
struct Signals {
  int is_open;
  int has_timed_out;
  int mismatches;
};

constexpr int kGateSeconds = 20;

// A captured graph. Its executables keep it alive.
class Graph {
 public:
  using Executable = std::function<void(Stream)>;
  virtual ~Graph() = default;
  virtual Executable instantiate() = 0;
};

class Platform {
 public:
  virtual ~Platform() = default;

  virtual Stream create_stream(int device = 0) = 0;
  virtual void destroy_stream(Stream stream) = 0;
  virtual void wait(Stream stream) = 0;
  virtual void wait_for_all() = 0;

  // Another allocator's memory. Null if there is no room.
  virtual std::shared_ptr<void> allocate(gpumem_kind_t kind, size_t bytes) = 0;

  // Kernels.
  virtual void write(void* dst, int byte, size_t bytes, Stream stream) = 0;
  virtual void expect(const void* src, int byte, size_t bytes, Signals* signals, Stream stream) = 0;
  virtual void hold(Signals* signals, Stream stream) = 0;
  virtual void dawdle(int microseconds, Stream stream) = 0;
  virtual void fault(Stream stream) = 0;
  // Complete on return.
  virtual void download(void* dst, const void* src, size_t bytes) = 0;

  // In global mode unless `is_relaxed`. The end gives null if the capture was invalidated.
  virtual void begin_capture(Stream stream, bool is_relaxed = false) = 0;
  // Forks a capture onto `later`, or joins that branch again.
  virtual void order_in_capture(Stream later, Stream earlier) = 0;
  virtual std::unique_ptr<Graph> end_capture(Stream stream) = 0;

  // Has gpumem check its books on that device. It may wait for the device, and so end a capture.
  virtual void validate(int device) = 0;

  // Runs `work` in a context that is then destroyed.
  virtual void in_doomed_context(const std::function<void()>& work) = 0;
};

// Skips the test, or fails it under GPUMEM_TEST_REQUIRE_GPU=1, if this one needs a GPU and has
// none.
GPUMEM_TEST_SHARED Platform& platform();
// The same check, without making the platform.
GPUMEM_TEST_SHARED void require_platform();

}  // namespace test
