// A region's pages and blocks wait for its own work, and for no other.
#include <deque>

#include "support/own_region.hpp"

using namespace test;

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
