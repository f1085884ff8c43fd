// What a region holds after it has left the device and come back.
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
