// A region refuses what it cannot do, says why, and loses nothing.
#include <optional>

#include "support/own_region.hpp"

using namespace test;

namespace {

constexpr gpumem_status_t kWrongTime = GPUMEM_ERROR_INVALID_STATE;

struct FilledRegion : SlateWithStream {
  ~FilledRegion() { CHECK_NOTHROW(check()); }
  void check() const { CHECK(region.holds(block, 1, 4 * MiB, stream)); }
  gpumem_status_t try_in_region(size_t bytes, Stream on) {
    const gpumem_request_t wanted = region.request(bytes, on);
    return gpumem_malloc_ex(&added, &wanted);
  }

  OwnRegion region;
  void* block = region.fill(4 * MiB, 1, stream);
  void* added = nullptr;
  Bytes host = Bytes(KiB, 2);
};

}  // namespace

TEST_CASE_METHOD(FilledRegion, "a released region refuses copies and allocations", "[region]") {
  if (GENERATE(false, true)) region.evict();
  const Block outside(KiB, stream);
  const char* const words = "is released; acquire";
  CHECK_REFUSED(gpumem_h2d(block, host.data(), KiB, stream), kWrongTime, words);
  CHECK_REFUSED(gpumem_d2h_async(host.data(), at(block, MiB), KiB, stream), kWrongTime, words);
  CHECK_REFUSED(gpumem_d2d_async(outside, block, KiB, stream), kWrongTime, words);
  CHECK_REFUSED(gpumem_memset_async(block, 0, KiB, stream), kWrongTime, words);
  CHECK_REFUSED(queue(cut(block, host.data(), KiB), GPUMEM_H2D, stream), kWrongTime, words);
  CHECK_REFUSED(try_in_region(KiB, stream), kWrongTime, words);
  CHECK_REFUSED(gpumem_realloc(&block, MiB, stream), kWrongTime, words);
  CHECK_REFUSED(gpumem_region_release(region, stream), kWrongTime, "not acquired");
  CHECK(info(block).block_bytes == 4 * MiB);
}

TEST_CASE_METHOD(FilledRegion, "a read-only acquire refuses gpumem's writes", "[region]") {
  ok(gpumem_region_acquire_read_only(region, stream));
  CHECK_REFUSED(gpumem_h2d(block, host.data(), KiB, stream), kWrongTime, "read-only");
  CHECK_REFUSED(gpumem_d2d(block, at(block, MiB), KiB, stream), kWrongTime, "read-only");
  CHECK_REFUSED(try_in_region(KiB, stream), kWrongTime, "read-only");
  ok(gpumem_d2h(host.data(), block, KiB, stream));
  CHECK(host == Bytes(KiB, 1));
  region.release(stream);
}

TEST_CASE_METHOD(FilledRegion, "an acquired region is neither evicted nor destroyed", "[region]") {
  ok(gpumem_set_limit(0, 4 * MiB));
  region.acquire(stream);
  on_thread([&] { region.acquire(GPUMEM_STREAM_PER_THREAD); }).get();
  for (int left = 2; left > 0; --left) {
    CHECK_REFUSED(gpumem_region_evict(region), kWrongTime, "release it first");
    CHECK_REFUSED(region.destroy(), kWrongTime, "release it first");
    CHECK(try_allocate(KiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
    region.release(stream);
  }
  ok(try_allocate(KiB, stream));
}

TEST_CASE_METHOD(FilledRegion, "acquiring more than fits fails, and can be tried again",
                 "[region]") {
  region.evict();
  ok(gpumem_set_limit(0, 2 * MiB));
  CHECK_REFUSED(gpumem_region_acquire(region, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "never fit");
  ok(gpumem_set_limit(0, 6 * MiB));
  const OwnRegion rival;
  rival.acquire(stream);
  rival.allocate(4 * MiB, stream);
  CHECK_REFUSED(gpumem_region_acquire(region, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "4.0 MiB");
  CHECK(gpumem_region_prefetch(region) == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(region.info().acquires == 0);

  // The callback runs with no lock of either region's held.
  const OnOutOfMemory callback(
      [&] { return gpumem_region_release(rival, stream) == GPUMEM_OK && region.is_away(); });
  check();
  CHECK(rival.is_away());
}

TEST_CASE_METHOD(FilledRegion, "a capture refuses a region's calls and lives on",
                 "[region][graph]") {
  region.acquire(stream);
  capture(stream, [&] {
    constexpr gpumem_status_t kRefused = GPUMEM_ERROR_NOT_CAPTURABLE;
    CHECK_REFUSED(gpumem_region_acquire(region, stream), kRefused, "acquiring a region");
    CHECK_REFUSED(gpumem_region_release(region, stream), kRefused, "releasing a region");
    CHECK_REFUSED(try_in_region(KiB, stream), kRefused, "allocating in a region");
  });
  region.release(stream);

  // But an allocation in a capture may evict one.
  ok(gpumem_set_limit(0, 4 * MiB));
  capture(stream, [&] { ok(gpumem_free(allocate(4 * MiB, stream), stream)); });
  CHECK(region.is_away());
  ok(gpumem_set_limit(0, 0));
}

TEST_CASE_METHOD(FilledRegion, "a region holds only plain blocks of its own device", "[region]") {
  region.acquire(stream);
  for (int way = 0; way < 3; ++way) {
    gpumem_request_t wanted = region.request(KiB, stream);
    if (way == 0) wanted.kind = GPUMEM_KIND_PINNED;
    if (way == 1) wanted.max_bytes = MiB;
    if (way == 2) wanted.flags = GPUMEM_REQUEST_SHAREABLE;
    CHECK_INVALID(gpumem_malloc_ex(&added, &wanted), "only device blocks");
  }
  CHECK_REFUSED(try_in_region(size_t{1} << 50, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "never fit");
  if (device_count() > 1) CHECK_INVALID(try_in_region(KiB, OwnStream(1)), "on device 1");
  region.release(stream);
}

CONTRACT_TEST("a destroyed region is refused, even once its place is taken", "[region]") {
  const bool keeps_addresses = GENERATE(false, true);
  OwnRegion region(0, keeps_addresses ? GPUMEM_REGION_KEEP_ADDRESSES : 0);
  void* const block = region.fill(4 * MiB, 1, stream);
  if (GENERATE(false, true)) region.evict();
  ok(region.destroy());
  CHECK(stats().reserved_bytes + stats().evicted_bytes + stats(GPUMEM_KIND_PINNED).live_bytes == 0);
  if (!keeps_addresses) CHECK_INVALID(gpumem_free(block, stream), "freed already");

  const OwnRegion successor;
  void* const other = successor.fill(4 * MiB, 2, stream);
  void* ptr = nullptr;
  const gpumem_request_t wanted = region.request(KiB, stream);
  CHECK_INVALID(gpumem_malloc_ex(&ptr, &wanted), "was destroyed");
  CHECK_INVALID(gpumem_region_acquire(region, stream), "was destroyed");
  CHECK_INVALID(gpumem_region_release(region, stream), "was destroyed");
  CHECK_INVALID(gpumem_region_evict(region), "was destroyed");
  CHECK_INVALID(gpumem_region_prefetch(region), "was destroyed");
  CHECK_INVALID(region.destroy(), "was destroyed");
  if (keeps_addresses) {
    CHECK_INVALID(gpumem_memset_async(block, 0, KiB, stream), "region was destroyed");
    ok(gpumem_free_deferred(block));
  }
  CHECK(successor.holds(other, 2, 4 * MiB, stream));
}

CONTRACT_TEST("a region's options are checked", "[region]") {
  gpumem_region_t region = nullptr;
  const auto create = [&](gpumem_region_options_t options) {
    return gpumem_region_create(&region, &options);
  };
  constexpr size_t kSize = sizeof(gpumem_region_options_t);
  CHECK_INVALID(create({0, 0, 0, nullptr, 0}), "struct_size");
  CHECK_INVALID(create({kSize, GPUMEM_DEVICE(99), 0, nullptr, 0}), "no device 99");
  CHECK_INVALID(create({kSize, 0, 0, "", 0}), "label is empty");
  CHECK(create({kSize, 0, 0, nullptr, 64}) != GPUMEM_OK);
  CHECK_INVALID(gpumem_region_create(nullptr, nullptr), "out_region is NULL");
  CHECK_INVALID(gpumem_region_acquire(nullptr, stream), "region is NULL");
  CHECK(gpumem_region_destroy(nullptr) == GPUMEM_OK);

  for (int device = 0; device < device_count(); ++device) {
    gpumem_device_properties_t facts{};
    facts.struct_size = sizeof facts;
    ok(gpumem_get_device_properties(&facts, device));
    CHECK(create({kSize, GPUMEM_DEVICE(device), 0, nullptr, 0}) ==
          (facts.features & GPUMEM_FEATURE_GROWABLE ? GPUMEM_OK : GPUMEM_ERROR_UNSUPPORTED));
    ok(gpumem_region_destroy(region));
  }
}

TEST_CASE("a region whose context is lost can still be let go of", "[region]") {
  if (ran_in_own_process()) return;
  std::optional<OwnRegion> held;
  std::optional<OwnRegion> away;
  platform().in_doomed_context([&] {
    held.emplace().fill(64 * MiB, 1, nullptr, KiB);
    away.emplace().fill(4 * MiB, 1, nullptr, KiB);
    away->evict();
    held->acquire(nullptr);
  });
  CHECK(gpumem_region_acquire(*away, nullptr) == GPUMEM_ERROR_DEVICE_LOST);
  held->release(nullptr);
  ok(held->destroy());
  ok(away->destroy());
  CHECK(stats().reserved_bytes + stats().live_blocks + stats(GPUMEM_KIND_PINNED).live_bytes == 0);
}
