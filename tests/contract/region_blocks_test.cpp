// The blocks inside a region: their reuse, their pages and their labels.
#include <gpumem/debug.h>

#include "support/own_region.hpp"

using namespace test;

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
