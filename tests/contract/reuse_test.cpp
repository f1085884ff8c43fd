// No block is reused before the work that the contract covers. Each race is made certain by a gate.
#include <cstring>

#include "support/helpers.hpp"

using namespace test;

// One that its size class keeps, one that merges with its neighbours, and one of many pages.
#define GENERATE_SIZES GENERATE(4 * KiB, MiB, 32 * MiB)

CONTRACT_TEST("a block outlives its stream, with work still queued", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  const bool is_deferred = GENERATE(true, false);
  auto doomed = std::make_unique<OwnStream>();
  void* const ptr = allocate(bytes, *doomed);
  Witness witness(ptr, bytes, *doomed);
  doomed.reset();
  ok(is_deferred ? gpumem_free_deferred(ptr) : gpumem_free(ptr, stream));
  scribble(bytes, stream);
  CHECK(witness.found_it_intact());
}

CONTRACT_TEST("a new stream with an old one's handle gets none of its pending memory", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  auto doomed = std::make_unique<OwnStream>();
  void* const old_block = allocate(bytes, *doomed);
  Gate gate(*doomed);
  platform().write(old_block, 1, bytes, *doomed);
  ok(gpumem_free(old_block, *doomed));
  doomed.reset();

  const OwnStream successor;
  const Block block(bytes, successor);
  platform().write(block, 2, bytes, successor);
  platform().wait(successor);
  gate.open();
  platform().wait_for_all();
  CHECK(holds(block, 2, bytes));
}

CONTRACT_TEST("each thread's default stream is a stream of its own", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  void* const ptr = allocate(bytes, GPUMEM_STREAM_PER_THREAD);
  Witness witness(ptr, bytes, GPUMEM_STREAM_PER_THREAD);
  ok(gpumem_free(ptr, GPUMEM_STREAM_PER_THREAD));
  on_thread([&] { scribble(bytes, GPUMEM_STREAM_PER_THREAD); }).get();
  CHECK(witness.found_it_intact());
}

CONTRACT_TEST("gpumem's own work on another stream holds the block", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  const int way = GENERATE(0, 1, 2);
  const OwnStream other;
  const Block received(bytes, other, GPUMEM_KIND_PINNED);
  void* const ptr = allocate(bytes, stream);
  platform().write(ptr, 7, bytes, stream);
  platform().wait(stream);

  Gate gate(other);
  const size_t quarter = bytes / 4;
  const gpumem_pitched_copy_t box{sizeof box, received, 0, 0, ptr, 0, 0, quarter, 4, 1};
  ok(way == 0   ? gpumem_d2h_async(received, ptr, bytes, other)
     : way == 1 ? queue(cut(received, ptr, bytes), GPUMEM_D2H, other)
                : gpumem_copy_pitched_async(&box, GPUMEM_D2H, other));
  ok(gpumem_free(ptr, stream));
  scribble(bytes, stream);
  gate.open();
  platform().wait(other);
  CHECK(holds(received, 7, bytes));
}

CONTRACT_TEST("a recorded use holds the block, and then lets go", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  const bool is_deferred = GENERATE(true, false);
  const OwnStream other;
  void* const ptr = allocate(bytes, stream);
  Witness witness(ptr, bytes, other);
  for (int i = 0; i < 40; ++i) ok(gpumem_record_use(at(ptr, 100), other));
  ok(is_deferred ? gpumem_free_deferred(ptr) : gpumem_free(ptr, stream));
  scribble(bytes, stream);
  CHECK(witness.found_it_intact());

  const uint64_t waits = stats().device_waits;
  ok(gpumem_set_setting("cache_limit", "0"));
  ok(gpumem_stream_synchronize(stream));
  CHECK(stats().reserved_bytes == 0);
  CHECK(stats().device_waits == waits);
}

CONTRACT_TEST("a recorded stream holds the block for work that came later", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  auto doomed = std::make_unique<OwnStream>();
  void* const ptr = allocate(bytes, stream);
  ok(gpumem_record_stream(at(ptr, 100), *doomed));
  ok(gpumem_stream_synchronize(*doomed));
  Witness witness(ptr, bytes, *doomed);
  doomed.reset();
  ok(gpumem_free(ptr, stream));
  scribble(bytes, stream);
  CHECK(witness.found_it_intact());
}

CONTRACT_TEST("a wait for the device covers every stream, and frees what was pending",
              "[reuse][held]") {
  const OwnStream other;
  Gate gate(other);
  ok(gpumem_free_deferred(allocate(64 * MiB, other)));
  auto waiting = on_thread([] { ok(gpumem_device_synchronize(GPUMEM_CURRENT_DEVICE)); });
  CHECK(is_still_running(waiting));
  gate.open();
  waiting.get();
  CHECK(stats().pending_bytes == 0);
  CHECK(stats().cached_bytes == 64 * MiB);
  CHECK_INVALID(gpumem_device_synchronize(99), "no device 99");
}

CONTRACT_TEST("a free covers the stream that it is made on", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  const OwnStream other;
  void* const ptr = allocate(bytes, stream);
  Witness witness(ptr, bytes, other);
  ok(gpumem_free(ptr, other));
  scribble(bytes, stream);
  CHECK(witness.found_it_intact());
}

CONTRACT_TEST("a free on the null stream covers the allocating stream", "[reuse]") {
  // After heavy use of streams, CUDA may itself hold the null stream's kernels behind a gate.
  if (ran_in_own_process()) return;
  const size_t bytes = GENERATE_SIZES;
  void* const ptr = allocate(bytes, stream);
  Witness witness(ptr, bytes, stream);
  ok(gpumem_free(ptr, nullptr));
  ok(gpumem_stream_synchronize(nullptr));
  scribble(bytes, nullptr);
  CHECK(witness.found_it_intact());
}

CONTRACT_TEST("a block made without a stream outlasts work on any", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  const bool is_deferred = GENERATE(true, false);
  const OwnStream other;
  void* const ptr = allocate_sync(bytes);
  Witness witness(ptr, bytes, stream);
  ok(is_deferred ? gpumem_free_deferred(ptr) : gpumem_free(ptr, other));
  ok(gpumem_stream_synchronize(other));
  void* const next = allocate_sync(bytes);
  platform().write(next, 0, bytes, other);
  scribble(bytes, other);
  CHECK(witness.found_it_intact());
  ok(gpumem_free_sync(next));
}

CONTRACT_TEST("a wait that gpumem makes of its own accord covers every stream", "[reuse][held]") {
  void* const ptr = allocate_sync(100 * MiB);
  Witness witness(ptr, 100 * MiB, stream);
  ok(gpumem_free_deferred(ptr));
  const OwnStream other;
  auto allocating = on_thread([&] {
    void* const next = allocate_sync(100 * MiB);
    platform().write(next, 0, 100 * MiB, other);
    ok(gpumem_free(next, other));
    return next;
  });
  CHECK(is_still_running(allocating));
  CHECK(witness.found_it_intact());
  CHECK(allocating.get() == ptr);
}

CONTRACT_TEST("the waiting free waits for every stream", "[reuse][held]") {
  const OwnStream other;
  void* const ptr = allocate(MiB, stream);
  Gate gate(other);
  auto freeing = on_thread([&] { ok(gpumem_free_sync(ptr)); });
  CHECK(is_still_running(freeing));
  gate.open();
  freeing.get();
  CHECK(stats().pending_bytes == 0);
}

CONTRACT_TEST("pending pinned and managed memory serves not even its own stream", "[reuse]") {
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  const bool is_deferred = GENERATE(true, false);
  void* const ptr = allocate(MiB, stream, kind);
  Witness witness(ptr, MiB, stream);
  ok(is_deferred ? gpumem_free_deferred(ptr) : gpumem_free(ptr, stream));
  const Block next(MiB, stream, kind);
  std::memset(next, 0, MiB);
  CHECK(witness.found_it_intact());
}

CONTRACT_TEST("a page stays until all of its merged blocks are done", "[reuse][held]") {
  const bool is_stream_gated = GENERATE(true, false);
  ok(gpumem_set_setting("cache_limit", "0"));
  const OwnStream other;
  void* const left = allocate(MiB, stream);
  void* const right = allocate(MiB, stream);
  REQUIRE(stats().segments == 1);
  Witness witness(is_stream_gated ? left : right, MiB, is_stream_gated ? stream : other);
  ok(gpumem_free_deferred(left));
  ok(gpumem_free(right, other));
  ok(gpumem_stream_synchronize(is_stream_gated ? other : stream));
  REQUIRE(stats().segments == 1);
  CHECK(witness.found_it_intact());
  ok(gpumem_stream_synchronize(stream));
  CHECK(stats().segments == 0);
}

CONTRACT_TEST("a blocking upload is visible to any stream at once", "[reuse]") {
  const size_t bytes = GENERATE_SIZES;
  const OwnStream other;
  const Block block(bytes, stream);
  Signals* const signals = fresh_signals();
  for (unsigned char byte = 1; byte < 5; ++byte) {
    const Block pinned(bytes, stream, GPUMEM_KIND_PINNED);
    Bytes pageable(bytes, byte);
    std::memset(pinned, byte, bytes);
    platform().dawdle(2000, stream);
    ok(gpumem_h2d(block, byte % 2 ? pageable.data() : static_cast<void*>(pinned), bytes, stream));
    platform().expect(block, byte, bytes, signals, other);
    platform().wait(other);
  }
  CHECK(signals->mismatches == 0);
}

CONTRACT_TEST("frees and copies never wait for another stream", "[reuse]") {
  for (const char* name : {"cache_limit", "pinned_cache_limit"}) ok(gpumem_set_setting(name, "0"));
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  const OwnStream other;
  const Block device(8 * MiB, stream);
  void* const ptr = allocate(8 * MiB, stream, kind);
  Bytes data = noise(8 * MiB);
  const uint64_t waits = stats().device_waits;
  const Gate gate(other);
  ok(gpumem_free(ptr, stream));
  ok(gpumem_h2d(device, data.data(), data.size(), stream));
  ok(gpumem_d2h(data.data(), device, data.size(), stream));
  ok(gpumem_stream_synchronize(stream));
  CHECK(stats().device_waits == waits);
}

CONTRACT_TEST("short-lived streams strand nothing", "[reuse][slow]") {
  const int way = GENERATE(0, 1, 2, 3);
  const gpumem_kind_t kind = way < 2 ? GPUMEM_KIND_DEVICE : GPUMEM_KIND_PINNED;
  ok(gpumem_set_setting("pinned_cache_limit", "256MiB"));
  size_t heap_when_warm = 0;
  for (int i = 0; i < 10'000; ++i) {
    const OwnStream brief;
    void* const ptr = allocate(64 * MiB, brief, kind);
    ok(way % 2 ? gpumem_free_deferred(ptr) : gpumem_free(ptr, brief));
    if (i == 2000) heap_when_warm = malloc_bytes();
  }
  CHECK(stats(kind).peak_reserved_bytes <= (way < 2 ? 0 : 256 * MiB) + 192 * MiB);
  CHECK(malloc_bytes() < heap_when_warm + MiB);
  const Block most(device_bytes() / 10 * 9, stream);
}

CONTRACT_TEST("allocating for any stream puts no barrier between the default streams", "[reuse]") {
  const Gate gate(GPUMEM_STREAM_PER_THREAD);
  on_thread([] {
    void* const ptr = allocate_sync(MiB);
    ok(gpumem_memset_async(ptr, 0, MiB, GPUMEM_STREAM_PER_THREAD));
    ok(gpumem_stream_synchronize(GPUMEM_STREAM_PER_THREAD));
    ok(gpumem_free_deferred(ptr));
  }).get();
}
