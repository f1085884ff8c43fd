// Limits, caches, and running out of memory.
#include <atomic>
#include <cmath>
#include <random>

#include "support/helpers.hpp"

using namespace test;

CONTRACT_TEST("idle memory above the cache limit goes back", "[pressure]") {
  ok(gpumem_set_setting("cache_limit", "100MiB"));
  void* blocks[8];
  for (void*& block : blocks) block = allocate(32 * MiB, stream);
  for (void* block : blocks) ok(gpumem_free(block, stream));
  ok(gpumem_stream_synchronize(stream));
  CHECK(stats().reserved_bytes == 100 * MiB);
  const size_t free_before = free_bytes();
  ok(gpumem_trim(GPUMEM_CURRENT_DEVICE, 40 * MiB));
  CHECK(stats().reserved_bytes == 40 * MiB);
  CHECK(free_bytes() == free_before + 60 * MiB);
}

CONTRACT_TEST("idle memory passes to another stream", "[pressure]") {
  const bool is_destroyed = GENERATE(true, false);
  Stream first = nullptr;
  ok(gpumem_stream_create(&first, nullptr));
  ok(gpumem_free_deferred(allocate(64 * MiB, first)));
  ok(is_destroyed ? gpumem_stream_destroy(first) : gpumem_stream_detach(first));
  const Block block(64 * MiB, stream);
  CHECK(stats().reserved_bytes == 64 * MiB);
  if (!is_destroyed) ok(gpumem_stream_destroy(first));
}

CONTRACT_TEST("pending memory past its bound makes one wait", "[pressure]") {
  ok(gpumem_set_setting("pending_limit", "64MiB"));
  const uint64_t waits = stats().device_waits;
  for (int i = 0; i < 200; ++i) {
    void* ptr = nullptr;
    ok(gpumem_malloc_sync(&ptr, 2 * MiB));
    ok(gpumem_free_deferred(ptr));
  }
  CHECK(stats().peak_reserved_bytes <= 100 * MiB);
  CHECK(stats().device_waits - waits >= 3);
  CHECK(stats().device_waits - waits <= 6);
}

CONTRACT_TEST("a limit caps what is reserved", "[pressure]") {
  const bool is_by_call = GENERATE(true, false);
  ok(is_by_call ? gpumem_set_limit(0, 100 * MiB) : gpumem_set_setting("memory_limit", " 100 mb "));
  CHECK(stats().limit_bytes == 100 * MiB);
  ok(try_allocate(90 * MiB, stream));
  const Block held(60 * MiB, stream);
  CHECK_REFUSED(try_allocate(42 * MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY,
                "42.0 MiB on device 0: 60.0 MiB live, 0 B cached");
  CHECK(last_error_has("limit 100.0 MiB"));
  ok(try_allocate(40 * MiB, stream));
  CHECK(stats().peak_reserved_bytes == 100 * MiB);
  ok(gpumem_set_limit(0, GPUMEM_NO_LIMIT));
  ok(try_allocate(200 * MiB, stream));
}

CONTRACT_TEST("the no-wait flag reports rather than waits", "[pressure][held]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  const OwnStream other;
  Gate gate(other);
  ok(try_allocate(64 * MiB, other));
  CHECK_REFUSED(try_allocate(64 * MiB, stream, GPUMEM_REQUEST_NO_WAIT), GPUMEM_ERROR_OUT_OF_MEMORY,
                "64.0 MiB cached");
  auto patient = on_thread([&] { ok(try_allocate(64 * MiB, stream)); });
  CHECK(is_still_running(patient));
  gate.open();
  patient.get();
}

CONTRACT_TEST("a hole in another stream's page is found, and handed over safely",
              "[pressure][held]") {
  ok(gpumem_set_limit(0, 2 * MiB));
  const OwnStream other;
  const Block pin(512 * KiB, other);
  void* const lent = allocate(MiB, stream);
  Witness witness(lent, MiB, stream);
  ok(gpumem_free(lent, stream));
  CHECK(try_allocate(MiB, other, GPUMEM_REQUEST_NO_WAIT) == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(witness.found_it_intact());

  const Gate gate(other);
  ok(try_allocate(MiB, other, GPUMEM_REQUEST_NO_WAIT));
  CHECK(try_allocate(MiB, stream, GPUMEM_REQUEST_NO_WAIT) == GPUMEM_ERROR_OUT_OF_MEMORY);
}

CONTRACT_TEST("memory freed on a busy stream and on parked threads is recovered", "[pressure]") {
  const size_t share = free_bytes() / 100 * 24;
  std::atomic<int> filled{0};
  std::atomic<int> freed{0};
  std::atomic<bool> may_leave{false};
  const auto park = [&] {
    void* const ptr = allocate(share, GPUMEM_STREAM_PER_THREAD);
    ++filled;
    eventually([&] { return filled == 4; });
    ok(gpumem_free(ptr, GPUMEM_STREAM_PER_THREAD));
    ++freed;
    eventually([&] { return may_leave.load(); });
  };
  std::future<void> parked[] = {on_thread(park), on_thread(park), on_thread(park)};
  void* const ptr = allocate(share, stream);
  ++filled;
  REQUIRE(eventually([&] { return freed == 3; }));
  platform().dawdle(100'000, stream);
  ok(gpumem_free(ptr, stream));

  const OwnStream elsewhere;
  CHECK(try_allocate(share / 10 * 39, elsewhere) == GPUMEM_OK);
  ok(gpumem_trim(0, 0));
  CHECK(platform().allocate(GPUMEM_KIND_DEVICE, share / 10 * 39) != nullptr);
  may_leave = true;
  for (auto& thread : parked) thread.get();
}

CONTRACT_TEST("scattered frees on a full device serve one large request", "[pressure][slow]") {
  const OwnStream streams[8];
  std::mt19937_64 random(5);
  std::uniform_real_distribution<double> exponent(8, 28);
  std::vector<std::pair<void*, size_t>> blocks;
  for (size_t live = 0, goal = device_bytes() / 10 * 9; live < goal; live += blocks.back().second) {
    const auto bytes = static_cast<size_t>(std::exp2(exponent(random)));
    blocks.emplace_back(allocate(bytes, streams[random() % 8]), bytes);
  }
  // So that nothing but the freed blocks can serve the request.
  const auto the_rest = platform().allocate(GPUMEM_KIND_DEVICE, free_bytes() - 16 * MiB);
  REQUIRE(the_rest);

  size_t freed = 0;
  bool is_next = true;
  for (auto& [ptr, bytes] : blocks) {
    if (bytes < 32 * MiB || !std::exchange(is_next, !is_next)) continue;
    ok(gpumem_free(std::exchange(ptr, nullptr), streams[random() % 8]));
    freed += bytes;
  }
  CHECK(try_allocate(freed / 10 * 9, stream) == GPUMEM_OK);
  for (const auto& block : blocks) ok(gpumem_free_deferred(block.first));
}

CONTRACT_TEST("a small block does not pin a huge one's pages", "[pressure]") {
  ok(try_allocate(GiB, stream));
  const Block small(MiB, stream);
  const Block middling(40 * MiB, stream);
  ok(gpumem_trim(0, 0));
  // The middling block may lie in the huge one's pages, and so strand part of one.
  CHECK(stats().reserved_bytes <= 2 * MiB + 64 * MiB);
}

CONTRACT_TEST("a callback frees blocks until the request fits", "[pressure]") {
  ok(gpumem_set_limit(0, 256 * MiB));
  std::vector<void*> evictable(8);
  for (void*& block : evictable) block = allocate(32 * MiB, stream);
  int refusals = 0;
  const OnOutOfMemory unhelpful([&] { return ++refusals < 0; });
  const OnOutOfMemory evict([&] {
    // Its own allocation fails without recursion.
    if (evictable.empty() || try_allocate(256 * MiB, stream) == GPUMEM_OK) return false;
    ok(gpumem_free_deferred(evictable.back()));
    evictable.pop_back();
    return true;
  });
  const Block block(200 * MiB, stream);
  CHECK(evictable.size() == 1);
  CHECK(refusals == 7);
  CHECK_REFUSED(try_allocate(100 * MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY,
                "free memory or ask for less");
  CHECK(evictable.empty());
}

CONTRACT_TEST("a callback that frees nothing cannot loop for ever", "[pressure]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  const Block full(64 * MiB, stream);
  int calls = 0;
  const OnOutOfMemory hopeful([&] { return ++calls > 0; });
  CHECK(try_allocate(MiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(calls == 4);
}

CONTRACT_TEST("removing a callback waits for its calls, except its own", "[pressure]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  const Block full(64 * MiB, stream);
  std::atomic<bool> has_entered{false};
  std::atomic<bool> may_return{false};
  OnOutOfMemory slow([&] {
    has_entered = true;
    return !eventually([&] { return may_return.load(); });
  });
  auto allocating = on_thread([&] { return try_allocate(MiB, stream); });
  REQUIRE(eventually([&] { return has_entered.load(); }));
  auto removing = on_thread([&] { ok(slow.remove()); });
  CHECK(is_still_running(removing));
  may_return = true;
  removing.get();
  CHECK(allocating.get() == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK_INVALID(slow.remove(), "no such callback");

  int calls = 0;
  OnOutOfMemory once([&] { return once.remove() == GPUMEM_OK && ++calls; });
  CHECK(try_allocate(MiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(calls == 1);
}

CONTRACT_TEST("a stream callback frees while another thread recovers", "[pressure][held]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  const OwnStream other;
  void* const full = allocate(64 * MiB, other);
  Gate gate(other);
  ok(gpumem_stream_add_callback(
      other, [](void* ptr) { gpumem_free_deferred(ptr); }, full));
  auto recovering = on_thread([&] { return try_allocate(64 * MiB, stream); });
  CHECK(is_still_running(recovering));
  gate.open();
  CHECK(recovering.get() == GPUMEM_OK);
}
