#include "support/helpers.hpp"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <stdexcept>
#include <thread>

namespace test {

void ok(gpumem_status_t status) {
  if (status != GPUMEM_OK) throw std::runtime_error(gpumem_last_error());
}

bool last_error_has(const std::string& words) {
  return std::strstr(gpumem_last_error(), words.c_str());
}

Bytes noise(size_t bytes, uint64_t seed) {
  Bytes data(bytes);
  for (size_t i = 0; i < bytes; i += sizeof seed) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    const uint64_t word = seed ^ seed >> 29;
    std::memcpy(&data[i], &word, std::min(sizeof word, bytes - i));
  }
  return data;
}

Bytes read(const void* device, size_t bytes) {
  Bytes data(bytes);
  if (bytes > 0) platform().download(data.data(), device, bytes);
  return data;
}

bool holds(const void* device, int byte, size_t bytes) {
  // It is kept between calls, since fresh host memory is very slow under ThreadSanitizer.
  thread_local Bytes piece(MiB);
  for (size_t done = 0; done < bytes; done += piece.size()) {
    const size_t count = std::min(piece.size(), bytes - done);
    platform().download(piece.data(), static_cast<const char*>(device) + done, count);
    if (piece[0] != static_cast<unsigned char>(byte) ||
        std::memcmp(piece.data(), piece.data() + 1, count - 1) != 0)
      return false;
  }
  return true;
}

std::vector<gpumem_copy_t> cut(void* dst, const void* src, size_t bytes, size_t count) {
  std::vector<gpumem_copy_t> batch(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t offset = bytes * i / count;
    batch[i] = {at(dst, offset), static_cast<const char*>(src) + offset,
                bytes * (i + 1) / count - offset};
  }
  return batch;
}

gpumem_status_t queue(const std::vector<gpumem_copy_t>& batch, gpumem_direction_t direction,
                      Stream stream) {
  return gpumem_copy_batch_async(batch.data(), batch.size(), direction, stream);
}

gpumem_request_t request(size_t bytes, Stream stream, gpumem_kind_t kind, uint64_t flags) {
  return {sizeof(gpumem_request_t), bytes, stream, kind, 0, 0, 0, flags, nullptr};
}

void* allocate(const gpumem_request_t& request) {
  void* ptr = nullptr;
  ok(gpumem_malloc_ex(&ptr, &request));
  return ptr;
}

void* allocate(size_t bytes, Stream stream, gpumem_kind_t kind) {
  if (kind != GPUMEM_KIND_DEVICE) return allocate(request(bytes, stream, kind));
  void* ptr = nullptr;
  ok(gpumem_malloc(&ptr, bytes, stream));
  return ptr;
}

void* allocate_sync(size_t bytes) {
  void* ptr = nullptr;
  ok(gpumem_malloc_sync(&ptr, bytes));
  return ptr;
}

gpumem_status_t try_allocate(size_t bytes, Stream stream, uint64_t flags) {
  const gpumem_request_t wanted = request(bytes, stream, GPUMEM_KIND_DEVICE, flags);
  void* ptr = nullptr;
  const gpumem_status_t status = gpumem_malloc_ex(&ptr, &wanted);
  return status == GPUMEM_OK ? gpumem_free(ptr, stream) : status;
}

void* allocate_growable(size_t bytes, size_t max_bytes, Stream stream) {
  gpumem_request_t growable = request(bytes, stream);
  growable.max_bytes = max_bytes;
  return allocate(growable);
}

std::unique_ptr<Graph> capture(Stream stream, const std::function<void()>& calls) {
  platform().begin_capture(stream);
  CHECK_NOTHROW(calls());
  std::unique_ptr<Graph> graph = platform().end_capture(stream);
  REQUIRE(graph);
  return graph;
}

size_t reserved_after_trim() {
  ok(gpumem_trim(0, 0));
  return stats().reserved_bytes;
}

gpumem_stats_t stats(gpumem_kind_t kind, int device) {
  gpumem_stats_t figures{};
  figures.struct_size = sizeof figures;
  ok(gpumem_get_stats(&figures, kind, device));
  return figures;
}

gpumem_pointer_info_t info(const void* ptr) {
  gpumem_pointer_info_t facts{};
  facts.struct_size = sizeof facts;
  ok(gpumem_get_pointer_info(&facts, ptr));
  return facts;
}

gpumem_device_properties_t properties() {
  gpumem_device_properties_t facts{};
  facts.struct_size = sizeof facts;
  ok(gpumem_get_device_properties(&facts, 0));
  return facts;
}

size_t device_bytes() {
  size_t total = 0;
  ok(gpumem_mem_get_info(nullptr, &total));
  return total;
}

size_t free_bytes() {
  size_t free = 0;
  ok(gpumem_mem_get_info(&free, nullptr));
  return free;
}

int device_count() {
  int count = 0;
  ok(gpumem_get_device_count(&count));
  return count;
}

size_t malloc_bytes() {
#if __GLIBC_MINOR__ >= 33
  return kIsSanitized ? 0 : mallinfo2().uordblks + mallinfo2().hblkhd;
#else
  return 0;
#endif
}

size_t from_environment(const char* name, size_t fallback) {
  const char* const text = std::getenv(name);
  return text ? std::stoull(text) : fallback;
}

bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < kGateSeconds * 1000; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

bool is_under_compute_sanitizer() { return std::getenv("GPUMEM_TEST_COMPUTE_SANITIZER"); }

Signals* fresh_signals() {
  constexpr size_t kMost = 4096;
  static auto* const all =
      new std::shared_ptr<void>(platform().allocate(GPUMEM_KIND_PINNED, kMost * sizeof(Signals)));
  static std::atomic<size_t> used{0};
  return &(static_cast<Signals*>(all->get())[used++ % kMost] = {});
}

// compute-sanitizer makes many calls wait for running kernels, so under it a gate is only a delay,
// and the tests tagged [held] are left out.
Gate::Gate(Stream stream) : signals_(fresh_signals()) {
  // The first call in a context may wait for the device, and so for this gate.
  ok(gpumem_init(GPUMEM_CURRENT_DEVICE));
  is_under_compute_sanitizer() ? platform().dawdle(1000, stream)
                               : platform().hold(signals_, stream);
}

Gate::~Gate() {
  open();
  CHECK_FALSE(__atomic_load_n(&signals_->has_timed_out, __ATOMIC_ACQUIRE));
}

void Gate::open() { __atomic_store_n(&signals_->is_open, 1, __ATOMIC_RELEASE); }

StagingHog::StagingHog() : block_(512, stream_), gate_(stream_) {
  ok(gpumem_memset_async(block_, 5, 256, stream_));
  for (int i = 0; i < 20; ++i) ok(queue(cut(block_ + 256, block_, 256), GPUMEM_D2D, stream_));
}

void StagingHog::let_go() {
  gate_.open();
  platform().wait(stream_);
  CHECK(holds(block_ + 256, 5, 256));
}

Witness::Witness(void* block, size_t bytes, Stream stream) : signals_(fresh_signals()) {
  platform().write(block, kByte, bytes, stream);
  platform().wait(stream);
  gate_ = std::make_unique<Gate>(stream);
  platform().expect(block, kByte, bytes, signals_, stream);
}

bool Witness::found_it_intact() {
  gate_->open();
  platform().wait_for_all();
  return signals_->mismatches == 0;
}

void scribble(size_t bytes, Stream stream, gpumem_kind_t kind) {
  void* blocks[3];
  for (void*& block : blocks) {
    block = allocate(bytes, stream, kind);
    platform().write(block, 0xEE, bytes, stream);
  }
  ok(gpumem_stream_synchronize(stream));
  for (void* block : blocks) ok(gpumem_free(block, stream));
}

namespace {

void check_and_wipe() {
  for (const char* name :
       {"memory_limit", "cache_limit", "pending_limit", "pinned_limit", "pinned_cache_limit"}) {
    CHECK(gpumem_set_setting(name, nullptr) == GPUMEM_OK);
  }
  for (int device = 0; device < device_count(); ++device) {
    CHECK(gpumem_set_limit(device, 0) == GPUMEM_OK);
    for (const gpumem_kind_t kind : {GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED}) {
      CAPTURE(device, kind);
      CHECK(stats(kind, device).live_blocks == 0);
      // A graph lets go of its memory on a thread of the driver's.
      const auto is_all_returned = [&] {
        return gpumem_trim(device, 0) == GPUMEM_OK && stats(kind, device).reserved_bytes == 0;
      };
      CHECK((stats(kind, device).live_blocks > 0 || eventually(is_all_returned)));
    }
    CHECK(gpumem_reset_peaks(device) == GPUMEM_OK);
  }
}

}  // namespace

Slate::~Slate() {
  try {
    check_and_wipe();
  } catch (const std::exception& error) {
    FAIL_CHECK(error.what());
  }
}

}  // namespace test
