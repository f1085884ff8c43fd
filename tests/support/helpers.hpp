// What most tests need: checked calls, test data, gates, and a clean slate.
#pragma once

#include <gpumem/gpumem.h>
#include <gpumem/inspect.h>
#include <gpumem/limit.h>
#include <gpumem/region.h>
#include <gpumem/residency.h>
#include <gpumem/share.h>
#include <gpumem/transfer.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "support/platform.hpp"

namespace test {

constexpr size_t KiB = 1024;
constexpr size_t MiB = KiB * KiB;
constexpr size_t GiB = KiB * MiB;

// Sanitizers hold on to freed memory, and slow everything down.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

// Throws rather than asserts, so that it works on any thread.
void ok(gpumem_status_t status);
bool last_error_has(const std::string& words);

#define CHECK_REFUSED(call, expected, words)         \
  do {                                               \
    const gpumem_status_t refusal = (call);          \
    INFO(#call << " said: " << gpumem_last_error()); \
    CHECK(refusal == (expected));                    \
    CHECK(::test::last_error_has(words));            \
  } while (false)
#define CHECK_INVALID(call, words) CHECK_REFUSED(call, GPUMEM_ERROR_INVALID_ARGUMENT, words)

using Bytes = std::vector<unsigned char>;
Bytes noise(size_t bytes, uint64_t seed = 1);
// Not through gpumem.
Bytes read(const void* device, size_t bytes);
bool holds(const void* device, int byte, size_t bytes);
inline char* at(void* base, size_t offset) { return static_cast<char*>(base) + offset; }

// One copy as a batch of enough entries to go through the kernel.
std::vector<gpumem_copy_t> cut(void* dst, const void* src, size_t bytes, size_t count = 12);
gpumem_status_t queue(const std::vector<gpumem_copy_t>& batch, gpumem_direction_t direction,
                      Stream stream);

gpumem_request_t request(size_t bytes, Stream stream, gpumem_kind_t kind = GPUMEM_KIND_DEVICE,
                         uint64_t flags = 0);
void* allocate(const gpumem_request_t& request);
void* allocate(size_t bytes, Stream stream, gpumem_kind_t kind = GPUMEM_KIND_DEVICE);
void* allocate_sync(size_t bytes);
// Frees the block at once if it gets one.
gpumem_status_t try_allocate(size_t bytes, Stream stream, uint64_t flags = 0);
void* allocate_growable(size_t bytes, size_t max_bytes, Stream stream);

// Fails the test if the capture does not survive `calls`.
std::unique_ptr<Graph> capture(Stream stream, const std::function<void()>& calls);

size_t reserved_after_trim();
gpumem_stats_t stats(gpumem_kind_t kind = GPUMEM_KIND_DEVICE, int device = 0);
gpumem_pointer_info_t info(const void* ptr);
gpumem_device_properties_t properties();
size_t device_bytes();
size_t free_bytes();
int device_count();
// The host memory in use through malloc. Always zero under a sanitizer, and before glibc 2.33.
size_t malloc_bytes();
size_t from_environment(const char* name, size_t fallback);
// Polls for up to kGateSeconds.
bool eventually(const std::function<bool()>& condition);

template <class Work>
auto on_thread(Work work) {
  return std::async(std::launch::async, work);
}
template <class Result>
bool is_still_running(const std::future<Result>& work) {
  return work.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout;
}

// A block that lives to the end of the scope.
class Block {
 public:
  Block(size_t bytes, Stream stream, gpumem_kind_t kind = GPUMEM_KIND_DEVICE)
      : ptr_(allocate(bytes, stream, kind)) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { gpumem_free_deferred(ptr_); }
  operator char*() const { return static_cast<char*>(ptr_); }

 private:
  void* ptr_;
};

// Adds a callback for a scope.
class OnOutOfMemory {
 public:
  explicit OnOutOfMemory(std::function<bool()> body) : body_(std::move(body)) {
    ok(gpumem_add_oom_callback(call, this));
  }
  OnOutOfMemory(const OnOutOfMemory&) = delete;
  OnOutOfMemory& operator=(const OnOutOfMemory&) = delete;
  ~OnOutOfMemory() { remove(); }
  gpumem_status_t remove() { return gpumem_remove_oom_callback(call, this); }

 private:
  static int call(size_t /*bytes*/, gpumem_kind_t /*kind*/, int /*device*/, void* self) {
    return static_cast<OnOutOfMemory*>(self)->body_();
  }
  std::function<bool()> body_;
};

// A stream that gpumem did not create.
class OwnStream {
 public:
  explicit OwnStream(int device = 0) : stream_(platform().create_stream(device)) {}
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { platform().destroy_stream(stream_); }
  operator Stream() const { return stream_; }

 private:
  Stream stream_;
};

// Memory that lasts as long as the process, since freeing pinned memory waits for every gate.
Signals* fresh_signals();

// Whether GPUMEM_TEST_COMPUTE_SANITIZER says so.
bool is_under_compute_sanitizer();

// Holds a stream until it is opened, or destroyed.
class Gate {
 public:
  explicit Gate(Stream stream);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();
  void open();

 private:
  Signals* signals_;
};

// Keeps every staging slot on loan to queued batches, until it lets go or is destroyed.
class StagingHog {
 public:
  StagingHog();
  void let_go();

 private:
  const OwnStream stream_;
  const Block block_;
  Gate gate_;
};

// Work that will read a block once a gate opens, and so notices any reuse until then.
class Witness {
 public:
  static constexpr int kByte = 0x5A;
  Witness(void* block, size_t bytes, Stream stream);
  bool found_it_intact();

 private:
  Signals* signals_;
  std::unique_ptr<Gate> gate_;
};

// Overwrites whatever memory of this size `stream` can get.
void scribble(size_t bytes, Stream stream, gpumem_kind_t kind = GPUMEM_KIND_DEVICE);

// Afterwards, checks that the test left no block, and that everything goes back to the driver.
struct Slate {
  Slate() { platform(); }
  Slate(const Slate&) = delete;
  Slate& operator=(const Slate&) = delete;
  ~Slate();
};

struct SlateWithStream : Slate {
  OwnStream stream;
};

#define CONTRACT_TEST(name, tags) TEST_CASE_METHOD(::test::SlateWithStream, name, tags)

// In the test runner: reruns the present test in a process of its own, checks that it passed and
// printed nothing else, and returns true. In that process: returns false.
bool ran_in_own_process(const std::vector<std::string>& environment = {});
// Waits for a forked child. Minus the signal if one ended it.
int exit_code_of(int child);

}  // namespace test
