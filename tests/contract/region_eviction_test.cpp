// Which regions a shortage evicts, and when it evicts none.
#include <atomic>
#include <deque>
#include <thread>

#include "support/own_region.hpp"

using namespace test;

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
