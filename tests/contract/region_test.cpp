// Regions leave the device in the right order, never under their work, and come back whole.
#include <gpumem/debug.h>

#include <atomic>
#include <deque>
#include <thread>

#include "support/own_region.hpp"

using namespace test;

CONTRACT_TEST("a region comes back to its addresses with its bytes", "[region]") {
  const char* const pinned_limit = GENERATE("none", "8MiB", "0");
  CAPTURE(pinned_limit);
  ok(gpumem_set_setting("pinned_limit", pinned_limit));
  const OwnRegion region;
  const size_t sizes[] = {1, 300, 70 * KiB, 3 * MiB + 5, 66 * MiB, 900 * KiB};
  std::vector<std::pair<void*, Bytes>> blocks;
  region.acquire(stream);
  for (const size_t bytes : sizes) {
    const auto& [ptr, sent] =
        blocks.emplace_back(region.allocate(bytes, stream), noise(bytes, bytes));
    ok(gpumem_h2d_async(ptr, sent.data(), bytes, stream));
    CHECK(info(ptr).region == region);
  }
  region.release(stream);
  const size_t pages = region.info().device_bytes;
  CHECK(stats().region_bytes == pages);
  CHECK(stats().live_blocks == std::size(sizes));

  for (int trip = 0; trip < 2; ++trip) {
    const size_t free_before = free_bytes();
    region.evict();
    CHECK(free_bytes() >= free_before + pages - 4 * MiB);
    CHECK(stats().reserved_bytes == 0);
    CHECK(stats().evicted_bytes == pages);
    const gpumem_region_info_t away = region.info();
    CHECK(away.pinned_bytes + away.pageable_bytes >= away.live_bytes);
    CHECK((away.pinned_bytes > 0) == (pinned_limit[0] != '0'));
    CHECK((away.pageable_bytes > 0) == (pinned_limit[0] != 'n'));
    CHECK(stats(GPUMEM_KIND_PINNED).live_bytes == away.pinned_bytes);

    const OwnStream other;
    region.acquire(other);
    platform().wait(other);
    for (const auto& [ptr, sent] : blocks) CHECK((read(ptr, sent.size()) == sent));
    CHECK(region.info().pinned_bytes + region.info().pageable_bytes == 0);
    region.release(other);
  }
}

CONTRACT_TEST("regions leave by priority, and then least recently used first", "[region]") {
  ok(gpumem_set_limit(0, 32 * MiB));
  const OwnRegion precious(1);
  const OwnRegion regions[3] = {OwnRegion(), OwnRegion(), OwnRegion()};
  void* const treasure = precious.fill(8 * MiB, 9, stream);
  void* blocks[3];
  for (int i = 0; i < 3; ++i) blocks[i] = regions[i].fill(8 * MiB, i, stream);
  CHECK(regions[0].holds(blocks[0], 0, 8 * MiB, stream));

  std::deque<Block> others;
  const std::vector<const OwnRegion*> order{&regions[1], &regions[2], &regions[0], &precious};
  for (size_t gone = 1; gone <= order.size(); ++gone) {
    others.emplace_back(8 * MiB, stream);
    for (size_t i = 0; i < order.size(); ++i) CHECK(order[i]->is_away() == (i < gone));
  }
  others.pop_back();
  for (int i = 0; i < 3; ++i) CHECK(regions[i].holds(blocks[i], i, 8 * MiB, stream));
  CHECK(precious.holds(treasure, 9, 8 * MiB, stream));
  CHECK(stats().peak_reserved_bytes == 32 * MiB);
}

CONTRACT_TEST("a small shortage takes only a part of a large region", "[region]") {
  const OwnRegion region;
  void* const block = region.fill(130 * MiB, 3, stream, KiB);
  ok(gpumem_set_limit(0, 130 * MiB));
  const Block small(KiB, stream);
  CHECK(region.info().evicted_bytes == 2 * MiB);
  ok(gpumem_set_limit(0, 0));
  CHECK(region.holds(block, 3, KiB, stream));
}

CONTRACT_TEST("idle memory goes before a region, and a region before the callbacks", "[region]") {
  ok(gpumem_set_limit(0, 16 * MiB));
  int calls = 0;
  const OnOutOfMemory callback([&] { return ++calls < 0; });
  const OwnRegion region;
  region.fill(8 * MiB, 1, stream);
  const OwnStream other;
  ok(try_allocate(8 * MiB, other));
  const Block first(8 * MiB, stream);
  CHECK(region.is_whole());
  const Block second(8 * MiB, stream);
  CHECK(region.is_away());
  CHECK(calls == 0);
  CHECK(try_allocate(8 * MiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(calls == 1);
}

CONTRACT_TEST("no region leaves for a request that cannot fit anyway", "[region]") {
  ok(gpumem_set_limit(0, 32 * MiB));
  const Block fixed(16 * MiB, stream);
  const OwnRegion region(0, GPUMEM_REGION_DISCARD);
  region.fill(8 * MiB, 1, stream);
  CHECK_REFUSED(try_allocate(24 * MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "regions have 8.0 MiB");
  CHECK(region.is_whole());
}

CONTRACT_TEST("a region is never unmapped under its work", "[region][held]") {
  enum Use { released, recorded, copied, freed };
  const Use use = GENERATE(released, recorded, copied, freed);
  const bool is_on_request = GENERATE(false, true);
  const OwnRegion region;
  void* const block = region.fill(8 * MiB, Witness::kByte, stream);
  const Block copy(8 * MiB, stream, GPUMEM_KIND_PINNED);
  ok(gpumem_set_limit(0, 8 * MiB));
  const OwnStream worker;
  region.acquire(stream);
  Witness witness(block, 8 * MiB, worker);
  if (use == recorded) ok(gpumem_record_use(block, worker));
  if (use == copied) ok(gpumem_d2h_async(copy, block, 8 * MiB, worker));
  if (use == freed) ok(gpumem_free(block, worker));
  region.release(use == released ? worker : stream);

  auto eviction = on_thread(
      [&] { return is_on_request ? gpumem_region_evict(region) : try_allocate(8 * MiB, stream); });
  CHECK(is_still_running(eviction));
  CHECK(region.is_whole());
  CHECK(witness.found_it_intact());
  CHECK(eviction.get() == GPUMEM_OK);
  CHECK(region.is_away());
}

CONTRACT_TEST("eviction waits for no unrelated stream", "[region][held]") {
  ok(gpumem_set_limit(0, 24 * MiB));
  const OwnRegion busy;
  const OwnRegion finished;
  busy.fill(8 * MiB, 1, stream);
  const OwnStream unrelated;
  const Gate gate(unrelated);
  busy.acquire(unrelated);
  busy.release(unrelated);
  void* const block = finished.fill(8 * MiB, 2, stream);
  ok(try_allocate(8 * MiB, unrelated));
  const uint64_t waits = stats().device_waits;
  ok(try_allocate(8 * MiB, stream));
  CHECK(finished.is_away());
  CHECK(busy.is_whole());
  CHECK(finished.holds(block, 2, 8 * MiB, stream));
  CHECK(stats().device_waits == waits);
}

CONTRACT_TEST("a wait for a region's work is not one for other regions'", "[region][held]") {
  ok(gpumem_set_limit(0, 12 * MiB));
  const OwnRegion bystander(1);
  const OwnRegion victim;
  void* const unused = bystander.fill(4 * MiB, 1, stream);
  victim.fill(8 * MiB, 1, stream);
  const OwnStream unrelated;
  const OwnStream worker;
  const Gate for_long(unrelated);
  bystander.acquire(unrelated);
  ok(gpumem_free_deferred(unused));
  bystander.release(unrelated);
  victim.acquire(worker);
  Gate briefly(worker);
  victim.release(worker);
  auto request = on_thread([&] { return try_allocate(8 * MiB, stream); });
  CHECK(is_still_running(request));
  briefly.open();
  CHECK(request.get() == GPUMEM_OK);
  CHECK(bystander.info().device_bytes == 4 * MiB);
}

CONTRACT_TEST("a freed block's bytes are not rewritten under released work", "[region][held]") {
  const uint64_t flags = GENERATE(as<uint64_t>{}, 0, GPUMEM_REQUEST_SYNC);
  const OwnRegion region;
  const OwnStream reader;
  const OwnStream other;
  void* const block = region.fill(4 * MiB, 0, stream);
  region.acquire(stream);
  region.acquire(reader);
  Witness witness(block, 4 * MiB, reader);
  region.release(reader);
  ok(gpumem_free_deferred(block));
  ok(gpumem_stream_synchronize(stream));
  auto writer = on_thread([&] {
    gpumem_request_t wanted = region.request(4 * MiB, stream);
    wanted.flags = flags;
    Stream const user = flags ? other : stream;
    platform().write(allocate(wanted), 1, 4 * MiB, user);
    platform().wait(user);
  });
  CHECK(is_still_running(writer));
  CHECK(witness.found_it_intact());
  writer.get();
  region.release(stream);
}

CONTRACT_TEST("neither a shrink nor a request that may not wait evicts", "[region]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  const OwnRegion region(0, GPUMEM_REGION_DISCARD);
  region.fill(16 * MiB, 1, stream, KiB);
  void* block = allocate(48 * MiB, stream);
  CHECK(try_allocate(MiB, stream, GPUMEM_REQUEST_NO_WAIT) == GPUMEM_ERROR_OUT_OF_MEMORY);
  ok(gpumem_realloc(&block, 4 * MiB, stream));
  CHECK(region.is_whole());
  ok(gpumem_free(block, stream));
}

CONTRACT_TEST("a callback may release as many regions as it takes", "[region]") {
  ok(gpumem_set_limit(0, 12 * MiB));
  const std::deque<OwnRegion> regions(6);
  for (const OwnRegion& region : regions) {
    region.acquire(stream);
    region.allocate(2 * MiB, stream);
  }
  auto next = regions.begin();
  const OnOutOfMemory callback(
      [&] { return next != regions.end() && gpumem_region_release(*next++, stream) == GPUMEM_OK; });
  ok(try_allocate(12 * MiB, stream));
  CHECK(next == regions.end());
}

CONTRACT_TEST("a region that is being prefetched can still make room", "[region]") {
  ok(gpumem_set_limit(0, 8 * MiB));
  const OwnRegion region;
  for (int page = 0; page < 3; ++page) region.fill(2 * MiB, 1, stream, KiB);
  std::atomic<bool> is_over{false};
  auto prefetcher = on_thread([&] {
    for (; !is_over; std::this_thread::sleep_for(std::chrono::microseconds(500)))
      gpumem_region_prefetch(region);
  });
  int refusals = 0;
  for (int round = 0; round < 100; ++round) {
    refusals += try_allocate(6 * MiB, stream) != GPUMEM_OK;
    std::this_thread::sleep_for(std::chrono::microseconds(700));
  }
  is_over = true;
  prefetcher.get();
  CHECK(refusals == 0);
}

CONTRACT_TEST("an acquire is ordered after all earlier releases", "[region][held]") {
  const OwnRegion region;
  char* const block = at(region.fill(2 * KiB, 0, stream), 0);
  const OwnStream writers[2];
  const OwnStream relay;
  std::deque<Gate> gates;
  for (Stream writer : writers) region.acquire(writer);
  for (size_t i = 0; i < 2; ++i) {
    gates.emplace_back(writers[i]);
    platform().write(block + i * KiB, 7, KiB, writers[i]);
    region.release(writers[i]);
  }
  if (GENERATE(false, true)) {
    region.acquire(relay);
    region.release(relay);
  }
  auto reader = on_thread([&] { return region.holds(block, 7, 2 * KiB, stream); });
  for (const size_t i : {size_t{1}, size_t{0}}) {
    CHECK(is_still_running(reader));
    gates[i].open();
  }
  CHECK(reader.get());
}

CONTRACT_TEST("after a read-only acquire, eviction copies nothing", "[region]") {
  const OwnRegion region;
  void* const block = region.fill(4 * MiB, 1, stream);
  region.evict();
  CHECK(region.holds(block, 1, 4 * MiB, stream));
  region.evict();
  CHECK(region.info().bytes_to_host == 4 * MiB);

  // One writer among the readers is enough to make the copy stale.
  ok(gpumem_region_acquire_read_only(region, stream));
  region.acquire(stream);
  platform().write(block, 2, 4 * MiB, stream);
  region.release(stream);
  region.release(stream);
  region.evict();
  CHECK(region.info().bytes_to_host == 8 * MiB);
  CHECK(region.holds(block, 2, 4 * MiB, stream));
  CHECK(region.info().bytes_back == 12 * MiB);
}

CONTRACT_TEST("a discarding region keeps no copy, and says so until it is refilled", "[region]") {
  const OwnRegion region(0, GPUMEM_REGION_DISCARD);
  void* const block = region.fill(4 * MiB, 1, stream);
  CHECK(region.holds(block, 1, 4 * MiB, stream));
  region.evict();
  CHECK(region.is_away());
  CHECK(stats(GPUMEM_KIND_PINNED).reserved_bytes + region.info().pageable_bytes == 0);
  if (GENERATE(false, true)) ok(gpumem_region_prefetch(region));

  CHECK_REFUSED(gpumem_region_acquire_read_only(region, stream), GPUMEM_CONTENTS_LOST, "refill");
  region.release(stream);
  CHECK(gpumem_region_acquire(region, stream) == GPUMEM_CONTENTS_LOST);
  platform().write(block, 2, 4 * MiB, stream);
  region.release(stream);
  CHECK(region.holds(block, 2, 4 * MiB, stream));
}

CONTRACT_TEST("a prefetch brings a region back while the stream is busy", "[region][held]") {
  const OwnRegion region;
  void* const block = region.fill(8 * MiB, 4, stream);
  region.evict();
  Gate gate(stream);
  ok(gpumem_region_prefetch(region));
  CHECK(region.is_whole());
  CHECK(region.info().acquires == 0);
  const OwnStream other;
  CHECK(region.holds(block, 4, 8 * MiB, other));
  CHECK(region.info().bytes_back == 8 * MiB);
}

CONTRACT_TEST("a graph replays after its region has left and come back", "[region][graph]") {
  const OwnRegion weights;
  void* const block = weights.fill(4 * MiB, 6, stream);
  const Block result(4 * MiB, stream);
  Signals* const signals = fresh_signals();
  weights.acquire(stream);
  const Graph::Executable run = capture(stream, [&] {
                                  platform().expect(block, 6, 4 * MiB, signals, stream);
                                  ok(gpumem_d2d_async(result, block, 4 * MiB, stream));
                                })->instantiate();
  weights.release(stream);
  for (int round = 0; round < 3; ++round) {
    weights.evict();
    scribble(4 * MiB, stream);
    platform().write(result, 0, 4 * MiB, stream);
    ok(gpumem_region_acquire_read_only(weights, stream));
    run(stream);
    weights.release(stream);
    platform().wait(stream);
    CHECK(holds(result, 6, 4 * MiB));
  }
  CHECK(signals->mismatches == 0);
}

CONTRACT_TEST("a region reuses what its stream has freed, but not for another", "[region][held]") {
  const OwnRegion region;
  const OwnStream other;
  const bool is_deferred = GENERATE(false, true);
  region.acquire(stream);
  void* const first = region.allocate(4 * MiB, stream);
  Witness witness(first, 4 * MiB, stream);
  ok(gpumem_free(first, stream));
  void* const elsewhere = region.allocate(4 * MiB, other);
  platform().write(elsewhere, 1, 4 * MiB, other);
  platform().wait(other);
  for (size_t round = 0; round < 100; ++round) {
    void* const scratch = region.allocate((1 + round % 4) * MiB / 2, stream);
    ok(is_deferred ? gpumem_free_deferred(scratch) : gpumem_free(scratch, stream));
  }
  CHECK(region.info().device_bytes <= 12 * MiB);
  CHECK(witness.found_it_intact());
  region.release(stream);
}

CONTRACT_TEST("blocks for any stream do not pile up in a region", "[region]") {
  const OwnRegion region;
  region.acquire(stream);
  gpumem_request_t wanted = region.request(8 * MiB, stream);
  wanted.flags = GPUMEM_REQUEST_SYNC;
  for (int round = 0; round < 100; ++round) ok(gpumem_free_deferred(allocate(wanted)));
  CHECK(stats().peak_reserved_bytes <= 64 * MiB);
  region.release(stream);
}

CONTRACT_TEST("a region gives back the pages of its freed blocks", "[region]") {
  const OwnRegion region;
  void* const kept = region.fill(4 * MiB, 1, stream);
  void* const gone = region.fill(16 * MiB, 2, stream, KiB);
  SECTION("to a trim") {
    ok(gpumem_free_deferred(gone));
    CHECK(reserved_after_trim() == 4 * MiB);
  }
  SECTION("to a request, even while it is acquired") {
    region.acquire(stream);
    ok(gpumem_free_deferred(gone));
    ok(gpumem_set_limit(0, 20 * MiB));
    const OwnStream other;
    ok(try_allocate(16 * MiB, other));
    region.release(stream);
  }
  SECTION("and does not copy them") {
    ok(gpumem_free_deferred(gone));
    region.evict();
    CHECK(region.info().bytes_to_host == 4 * MiB);
  }
  SECTION("and needs no room to bring them back") {
    ok(gpumem_set_limit(0, 20 * MiB));
    const Block fixed(GENERATE(as<size_t>{}, 16, 20) * MiB, stream);
    ok(gpumem_free_deferred(gone));
    ok(gpumem_set_limit(0, info(fixed).block_bytes + 4 * MiB));
    CHECK(region.holds(kept, 1, 4 * MiB, stream));
  }
  CHECK(region.holds(kept, 1, 4 * MiB, stream));
  CHECK(region.info().device_bytes == 4 * MiB);
}

CONTRACT_TEST("a resized block stays in its region", "[region]") {
  const OwnRegion region;
  void* block = region.fill(MiB / 2, 5, stream);
  region.fill(256, 0, stream);
  region.acquire(stream);
  for (const size_t bytes : {100 * MiB, 6 * MiB, MiB / 2}) {
    ok(gpumem_realloc(&block, bytes, stream));
    CHECK(info(block).region == region);
  }
  region.release(stream);
  region.evict();
  CHECK(region.holds(block, 5, MiB / 2, stream));
}

CONTRACT_TEST("a destroyed region keeps its pages until its work is done", "[region][held]") {
  OwnRegion region;
  void* const block = region.fill(8 * MiB, 1, stream);
  ok(gpumem_set_limit(0, 8 * MiB));
  const OwnStream worker;
  region.acquire(worker);
  Witness witness(block, 8 * MiB, worker);
  region.release(worker);
  ok(region.destroy());
  CHECK(stats().live_blocks == 0);
  auto next = on_thread([&] { return try_allocate(8 * MiB, stream); });
  CHECK(is_still_running(next));
  CHECK(witness.found_it_intact());
  CHECK(next.get() == GPUMEM_OK);
}

CONTRACT_TEST("regions that come and go leave nothing behind", "[region]") {
  size_t host_when_warm = 0;
  for (int round = 0; round < 400; ++round) {
    if (round == 100) host_when_warm = malloc_bytes();
    const OwnRegion region(round);
    region.acquire(stream);
    region.allocate(KiB, stream);
    region.release(stream);
    if (round % 4 == 0) region.evict();
    platform().wait(stream);
  }
  CHECK(stats().reserved_bytes + stats().evicted_bytes == 0);
  CHECK(malloc_bytes() <= host_when_warm + 256 * KiB);
}

TEST_CASE("a region's label is that of its blocks and of its host copy", "[region]") {
  if (ran_in_own_process({GENERATE("GPUMEM_DEBUG=off", "GPUMEM_DEBUG=on")})) return;
  const OwnStream stream;
  const auto held = [](gpumem_kind_t kind) {
    gpumem_label_stats_t figures{};
    figures.struct_size = sizeof figures;
    ok(gpumem_get_label_stats(&figures, "submap", kind, 0));
    return figures.live_bytes;
  };
  OwnRegion region(0, 0, "submap");
  void* const block = region.fill(MiB, 1, stream);
  region.evict();
  CHECK(held(GPUMEM_KIND_DEVICE) == MiB);
  CHECK(held(GPUMEM_KIND_PINNED) == MiB);
  CHECK(gpumem_debug_check() != GPUMEM_ERROR_CORRUPTION);
  CHECK(region.holds(block, 1, MiB, stream));
  ok(region.destroy());
  CHECK(held(GPUMEM_KIND_DEVICE) + held(GPUMEM_KIND_PINNED) == 0);
}
