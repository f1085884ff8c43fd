// On a capturing stream a call is captured correctly, or refused with the capture still valid.
#include <cstring>
#include <thread>

#include "support/helpers.hpp"

using namespace test;

CONTRACT_TEST("a graph replays its allocations, fills and copies", "[graph]") {
  const size_t bytes = GENERATE(as<size_t>{}, 4 * KiB, 32 * MiB);
  const bool is_warm = GENERATE(false, true);
  if (is_warm) scribble(bytes, stream);
  const Block input(bytes, stream, GPUMEM_KIND_PINNED);
  const Block output(bytes, stream, GPUMEM_KIND_PINNED);
  const uint64_t pattern = 0x0102030405060708;
  auto graph = capture(stream, [&] {
    void* const first = allocate(bytes, stream);
    void* second = allocate(bytes / 2, stream);
    ok(gpumem_h2d_async(first, input, bytes, stream));
    ok(gpumem_d2d_async(second, first, bytes / 2, stream));
    ok(gpumem_realloc(&second, bytes, stream));
    ok(gpumem_free(first, stream));
    ok(gpumem_fill_async(at(second, bytes / 2), &pattern, 8, bytes / 2, stream));
    ok(queue(cut(output, second, bytes), GPUMEM_D2H, stream));
    ok(gpumem_free_deferred(second));
  });
  std::vector<Graph::Executable> executables{graph->instantiate(), graph->instantiate()};
  graph.reset();

  for (unsigned char round = 0; round < 4; ++round) {
    CHECK(reserved_after_trim() > 0);
    const Block bystander(bytes, stream);
    platform().write(bystander, 0x77, bytes, stream);
    std::memset(input, round, bytes);
    executables[round % 2](stream);
    platform().wait(stream);
    CHECK(holds(output, round, bytes / 2));
    CHECK(std::memcmp(output + bytes - 8, &pattern, 8) == 0);
    CHECK(holds(bystander, 0x77, bytes));
  }
  executables.clear();
  CHECK(eventually([] { return reserved_after_trim() == 0; }));
}

CONTRACT_TEST("the branches of a forked capture keep their own bytes", "[graph]") {
  const size_t bytes = GENERATE(as<size_t>{}, 4 * KiB, 8 * MiB);
  const OwnStream sides[2];
  Signals* const signals = fresh_signals();
  auto graph = capture(stream, [&] {
    void* const shared = allocate(bytes, stream);
    platform().write(shared, 1, bytes, stream);
    for (Stream side : sides) platform().order_in_capture(side, stream);
    void* results[2];
    for (const int branch : {0, 1}) {
      Stream const side = sides[branch];
      void* const scratch = allocate(bytes, side);
      results[branch] = allocate(bytes, side);
      platform().write(scratch, 2 + branch, bytes, side);
      platform().dawdle(branch ? 0 : 2000, side);
      ok(gpumem_d2d_async(results[branch], scratch, bytes, side));
      platform().expect(shared, 1, bytes, signals, side);
      ok(branch ? gpumem_free_deferred(scratch) : gpumem_free(scratch, side));
    }
    for (const int branch : {0, 1}) {
      platform().order_in_capture(stream, sides[branch]);
      platform().expect(results[branch], 2 + branch, bytes, signals, stream);
      ok(gpumem_free(results[branch], stream));
    }
    ok(gpumem_free(shared, stream));
  });
  const Graph::Executable run = graph->instantiate();
  for (int round = 0; round < 3; ++round) {
    run(stream);
    for (Stream side : sides) scribble(bytes, side);
  }
  platform().wait(stream);
  CHECK(signals->mismatches == 0);
}

CONTRACT_TEST("a wait that gpumem makes of its own accord ends no capture", "[graph]") {
  const uint64_t waits = stats().device_waits;
  capture(stream, [&] {
    platform().dawdle(1, stream);
    on_thread([] {
      for (int i = 0; i < 20; ++i) ok(gpumem_free_deferred(allocate_sync(32 * MiB)));
    }).get();
  });
  CHECK(stats().device_waits > waits);
}

CONTRACT_TEST("a block that a graph may touch is held for the graph's life", "[graph]") {
  const bool is_older = GENERATE(true, false);
  void* ptr = is_older ? allocate(32 * MiB, stream) : nullptr;
  auto graph = capture(stream, [&] {
    if (!is_older) ptr = allocate(32 * MiB, stream);
    platform().write(ptr, 1, 32 * MiB, stream);
    if (is_older) ok(gpumem_free(ptr, stream));
  });
  if (!is_older) ok(gpumem_free_sync(ptr));
  REQUIRE(reserved_after_trim() == 32 * MiB);

  // The last launch outlasts both the graph and its executable.
  Gate gate(stream);
  graph->instantiate()(stream);
  graph.reset();
  const OwnStream other;
  const Block block(32 * MiB, other);
  platform().write(block, 2, 32 * MiB, other);
  platform().wait(other);
  gate.open();
  platform().wait(stream);
  CHECK(holds(block, 2, 32 * MiB));
}

CONTRACT_TEST("graphs that come and go reuse their memory with no device-wide wait", "[graph]") {
  const uint64_t waits = stats().device_waits;
  for (int round = 0; round < 10; ++round) {
    capture(stream, [&] {
      ok(gpumem_free(allocate(32 * MiB, stream), stream));
    })->instantiate()(stream);
    platform().wait(stream);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  CHECK(stats().peak_reserved_bytes <= 5 * (32 * MiB));
  CHECK(stats().device_waits == waits);
}

CONTRACT_TEST("the blocks of graphs that are gone are worth a wait", "[graph]") {
  capture(stream, [&] { ok(gpumem_free_deferred(allocate(512 * MiB, stream))); });
  // The driver lets go of a graph on a thread of its own.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const Block block(512 * MiB, stream);
  CHECK(stats().peak_reserved_bytes == 512 * MiB);
}

CONTRACT_TEST("what cannot be captured is refused, and the capture lives on", "[graph]") {
  const size_t bytes = GENERATE(as<size_t>{}, 100, 4 * MiB);
  ok(gpumem_set_limit(0, 64 * MiB));
  const Block block(bytes, stream);
  const Block pinned(bytes, stream, GPUMEM_KIND_PINNED);
  const Block managed(bytes, stream, GPUMEM_KIND_MANAGED);
  void* growable = allocate_growable(1, GiB, stream);
  Bytes pageable(bytes);
  const gpumem_copy_t batch[] = {
      {block, pinned, 8}, {block + 8, pinned, 8}, {block + 16, pageable.data(), 8}};
  const auto graph = capture(stream, [&] {
    constexpr gpumem_status_t kRefused = GPUMEM_ERROR_NOT_CAPTURABLE;
    void* ptr = nullptr;
    int done = 0;
    ok(gpumem_memset_async(block, 5, bytes, stream));
    CHECK_REFUSED(gpumem_h2d_async(block, pageable.data(), bytes, stream), kRefused, "pageable");
    CHECK_REFUSED(gpumem_d2h_async(pageable.data(), block, bytes, stream), kRefused, "pageable");
    CHECK_REFUSED(gpumem_malloc_and_upload(&ptr, pageable.data(), bytes, stream), kRefused,
                  "pageable");
    CHECK_REFUSED(gpumem_copy_batch_async(batch, 3, GPUMEM_H2D, stream), kRefused, "entry 2");
    CHECK_REFUSED(gpumem_h2d(block, pinned, bytes, stream), kRefused, "_async");
    CHECK_REFUSED(gpumem_stream_synchronize(stream), kRefused, "captured");
    CHECK_REFUSED(gpumem_stream_query(&done, stream), kRefused, "captured");
    CHECK_REFUSED(gpumem_stream_detach(stream), kRefused, "captured");
    CHECK_REFUSED(gpumem_record_stream(block, stream), kRefused, "captured");
    CHECK_REFUSED(gpumem_realloc(&growable, 8 * MiB, stream), kRefused, "growable");
    CHECK_REFUSED(gpumem_prefetch_async(managed, bytes, 0, stream), kRefused, "prefetch");
    CHECK(gpumem_malloc(&ptr, 64 * MiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
    CHECK(gpumem_h2d_async(pageable.data(), pinned, bytes, stream) ==
          GPUMEM_ERROR_INVALID_ARGUMENT);
  });
  graph->instantiate()(stream);
  platform().wait(stream);
  CHECK(holds(block, 5, bytes));
  ok(gpumem_free(growable, stream));
}

CONTRACT_TEST("a capture on another thread is undisturbed", "[graph]") {
  const OwnStream other;
  const Block result(256, stream);
  ok(gpumem_set_setting("cache_limit", "0"));
  const auto graph = capture(stream, [&] {
    platform().write(result, 9, 256, stream);
    const auto work = [&] {
      const Bytes sent = noise(40 * MiB);
      Bytes received(sent.size());
      const Block pinned(4 * MiB, other, GPUMEM_KIND_PINNED);
      const Block managed(MiB, other, GPUMEM_KIND_MANAGED);
      void* const ptr = allocate(sent.size(), other);
      ok(gpumem_h2d(ptr, sent.data(), sent.size(), other));
      ok(queue(cut(ptr, sent.data(), 100), GPUMEM_H2D, other));
      ok(gpumem_d2h(received.data(), ptr, sent.size(), other));
      ok(gpumem_free(ptr, other));
      ok(gpumem_stream_synchronize(other));
      return received == sent && free_bytes() > 0;
    };
    CHECK(on_thread(work).get());
  });
  graph->instantiate()(stream);
  platform().wait(stream);
  CHECK(holds(result, 9, 256));
}

TEST_CASE("the first call of all may be in a capture", "[graph]") {
  if (ran_in_own_process()) return;
  const OwnStream stream;
  const uint16_t pattern = 0x0100;
  void* ptr = nullptr;
  const auto graph = capture(stream, [&] {
    ptr = allocate(256, stream);
    ok(gpumem_fill_async(ptr, &pattern, 2, 256, stream));
  });
  graph->instantiate()(stream);
  platform().wait(stream);
  CHECK(read(ptr, 256)[255] == 1);
}
