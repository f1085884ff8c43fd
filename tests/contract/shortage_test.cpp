// At a limit, a request gets any memory that it could use, and waits only for the work in its way.
#include <atomic>
#include <random>
#include <thread>

#include "support/helpers.hpp"

using namespace test;

CONTRACT_TEST("a page that its stream still uses moves at once, and for that stream alone",
              "[shortage][held][native]") {
  ok(gpumem_set_limit(0, 34 * MiB));
  void* const left = allocate(16 * MiB, stream);
  const Block between(2 * MiB, stream);
  void* const right = allocate(16 * MiB, stream);
  Witness witness(left, 16 * MiB, stream);
  for (void* ptr : {left, right}) ok(gpumem_free(ptr, stream));

  void* const joined =
      allocate(request(32 * MiB, stream, GPUMEM_KIND_DEVICE, GPUMEM_REQUEST_NO_WAIT));
  platform().write(joined, 1, 32 * MiB, stream);
  Signals* const signals = fresh_signals();
  platform().expect(joined, 1, 32 * MiB, signals, stream);
  ok(gpumem_free(joined, stream));
  const OwnStream other;
  CHECK_REFUSED(try_allocate(2 * MiB, other, GPUMEM_REQUEST_NO_WAIT), GPUMEM_ERROR_OUT_OF_MEMORY,
                "32.0 MiB awaits work that this call may not wait for");
  CHECK(witness.found_it_intact());
  CHECK(signals->mismatches == 0);
  CHECK(stats().peak_reserved_bytes == 34 * MiB);
}

CONTRACT_TEST("a moved page goes back to the driver from both of its addresses", "[shortage]") {
  const size_t free_before = free_bytes();
  ok(gpumem_set_limit(0, 130 * MiB));
  void* const left = allocate(64 * MiB, stream);
  void* const between = allocate(2 * MiB, stream);
  void* const right = allocate(64 * MiB, stream);
  platform().dawdle(50'000, stream);
  for (void* ptr : {left, right}) ok(gpumem_free(ptr, stream));
  ok(try_allocate(128 * MiB, stream));
  ok(gpumem_free(between, stream));
  ok(gpumem_trim(0, 0));
  CHECK(free_bytes() + 8 * MiB >= free_before);
}

CONTRACT_TEST("a refusal says that the cached memory lies between live blocks", "[shortage]") {
  ok(gpumem_set_limit(0, 4 * MiB));
  void* blocks[8];
  for (void*& block : blocks) block = allocate(512 * KiB, stream);
  for (size_t i = 0; i < 8; i += 2) ok(gpumem_free(blocks[i], stream));
  CHECK_REFUSED(try_allocate(MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY,
                "2.0 MiB cached (2.0 MiB in holes between live blocks)");
  for (size_t i = 1; i < 8; i += 2) ok(gpumem_free(blocks[i], stream));
}

CONTRACT_TEST("a small block takes a hole between large ones rather than fail", "[shortage]") {
  ok(gpumem_set_limit(0, 4 * MiB));
  const Block large(3 * MiB, stream);
  const OwnStream other;
  CHECK(try_allocate(MiB, other) == GPUMEM_OK);
}

CONTRACT_TEST("eviction waits only for the streams of the evicted blocks", "[shortage][held]") {
  ok(gpumem_set_limit(0, 130 * MiB));
  const OwnStream unrelated;
  const OwnStream cache;
  std::vector<void*> evictable(32);
  for (void*& block : evictable) block = allocate(4 * MiB, cache);
  // Its pending memory is too little to help, so it is not in the way either.
  const Gate gate(unrelated);
  ok(try_allocate(2 * MiB, unrelated));
  const OnOutOfMemory evict([&] {
    platform().dawdle(1000, cache);
    ok(gpumem_free(evictable.back(), cache));
    evictable.pop_back();
    return true;
  });
  const uint64_t waits = stats().device_waits;
  const Block block(8 * MiB, stream);
  CHECK(evictable.size() == 30);
  CHECK(stats().device_waits == waits);
  for (void* ptr : evictable) ok(gpumem_free(ptr, cache));
}

CONTRACT_TEST("the holes of a stream that never rests serve another", "[shortage]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  const OwnStream busy;
  std::vector<void*> blocks(256);
  for (void*& block : blocks) block = allocate(256 * KiB, busy);
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (i % 3) ok(gpumem_free(std::exchange(blocks[i], nullptr), busy));
  }
  std::atomic<bool> is_over{false};
  auto neighbour = on_thread([&] {
    for (int turn = 1; !is_over; ++turn) {
      void* const ptr = allocate(8 * KiB, busy);
      platform().dawdle(300, busy);
      ok(gpumem_free(ptr, busy));
      if (turn % 20 == 0) platform().wait(busy);
    }
  });
  std::vector<void*> taken(60);
  for (void*& ptr : taken) CHECK(gpumem_malloc(&ptr, 400 * KiB, stream) == GPUMEM_OK);
  is_over = true;
  neighbour.get();
  for (const auto& list : {blocks, taken}) {
    for (void* ptr : list) ok(gpumem_free_deferred(ptr));
  }
}

CONTRACT_TEST("threads that together fit under a limit are never refused", "[shortage]") {
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED);
  const bool is_deferred = GENERATE(false, true);
  ok(gpumem_set_setting(kind == GPUMEM_KIND_DEVICE ? "memory_limit" : "pinned_limit", "160MiB"));
  Signals* const signals = fresh_signals();
  const auto work = [&](int byte) {
    const OwnStream own;
    std::mt19937_64 random(static_cast<uint64_t>(byte));
    for (int turn = 0; turn < (kind == GPUMEM_KIND_DEVICE ? 400 : 25); ++turn) {
      const size_t bytes = 32 * MiB + random() % (8 * MiB);
      void* const ptr =
          allocate(turn % 2 && kind == GPUMEM_KIND_DEVICE ? bytes / 4 : bytes, own, kind);
      platform().write(ptr, byte, KiB, own);
      platform().dawdle(100, own);
      platform().expect(ptr, byte, KiB, signals, own);
      ok(is_deferred ? gpumem_free_deferred(ptr) : gpumem_free(ptr, own));
    }
    platform().wait(own);
  };
  std::future<void> threads[] = {on_thread([&] { work(1); }), on_thread([&] { work(2); }),
                                 on_thread([&] { work(3); })};
  for (auto& thread : threads) CHECK_NOTHROW(thread.get());
  CHECK(signals->mismatches == 0);
}

CONTRACT_TEST("two callbacks on two threads can remove each other", "[shortage]") {
  ok(gpumem_set_limit(0, 2 * MiB));
  const Block full(2 * MiB, stream);
  // Each thread acts in a callback of its own, once the other is inside its one too.
  static thread_local int role = 0;
  std::atomic<int> inside{0};
  std::unique_ptr<OnOutOfMemory> callbacks[2];
  std::atomic<int> removed{0};
  for (const int index : {0, 1}) {
    callbacks[index] = std::make_unique<OnOutOfMemory>([&, index] {
      if (role != index) return false;
      ++inside;
      eventually([&] { return inside == 2; });
      removed += callbacks[1 - index]->remove() == GPUMEM_OK;
      return false;
    });
  }
  const auto run_out = [&](int index) {
    return on_thread([&, index] {
      role = index;
      return try_allocate(MiB, stream);
    });
  };
  std::future<gpumem_status_t> threads[] = {run_out(0), run_out(1)};
  for (auto& thread : threads) CHECK(thread.get() == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(removed == 2);
}
