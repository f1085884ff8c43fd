// Pinned, managed and growable memory, and reallocation.
#include <cstring>

#include "support/helpers.hpp"

using namespace test;

CONTRACT_TEST("kernels and the host share pinned and managed memory", "[kinds]") {
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  const Block block(MiB, stream, kind);
  std::memset(block, 1, MiB);
  Signals* const signals = fresh_signals();
  platform().expect(info(block).device_ptr, 1, MiB, signals, stream);
  platform().write(info(block).device_ptr, 2, MiB, stream);
  platform().wait(stream);
  CHECK(signals->mismatches == 0);
  CHECK(std::memcmp(block, Bytes(MiB, 2).data(), MiB) == 0);
  CHECK(stats(kind).live_bytes == MiB);
  CHECK(stats().live_bytes == 0);
}

CONTRACT_TEST("pinned memory is rounded to pages, and its cache is capped", "[kinds]") {
  ok(gpumem_set_setting("pinned_cache_limit", "128MiB"));
  void* const large = allocate(GiB + 1, stream, GPUMEM_KIND_PINNED);
  CHECK(stats(GPUMEM_KIND_PINNED).reserved_bytes == GiB + 2 * MiB);
  ok(gpumem_free(large, stream));
  for (size_t bytes = 33 * MiB; bytes < 130 * MiB; bytes += bytes / 7) {
    void* const ptr = allocate(bytes, stream, GPUMEM_KIND_PINNED);
    CHECK(stats(GPUMEM_KIND_PINNED).cached_bytes <= 130 * MiB);
    ok(gpumem_free(ptr, stream));
  }

  ok(gpumem_set_setting("pinned_limit", "64MiB"));
  const Block held(40 * MiB, stream, GPUMEM_KIND_PINNED);
  const gpumem_request_t more = request(40 * MiB, stream, GPUMEM_KIND_PINNED);
  void* ptr = nullptr;
  CHECK_REFUSED(gpumem_malloc_ex(&ptr, &more), GPUMEM_ERROR_OUT_OF_MEMORY, "of pinned memory");
}

CONTRACT_TEST("a caller's range can be pinned and unpinned", "[kinds][held]") {
  Bytes mine(MiB, 1);
  const Block block(MiB, stream);
  ok(gpumem_pin(mine.data(), MiB));
  CHECK(info(&mine[5]).kind == GPUMEM_KIND_PINNED);
  CHECK_INVALID(gpumem_pin(&mine[8192], 100), "already");
  CHECK_INVALID(gpumem_pin(block, 100), "gpumem's own");
  CHECK_INVALID(gpumem_pin(nullptr, 100), "NULL");
  CHECK_INVALID(gpumem_unpin(&mine[1]), "not the start");
  CHECK_INVALID(gpumem_free(mine.data(), stream), "not from gpumem");

  Gate gate(stream);
  platform().write(info(mine.data()).device_ptr, 2, MiB, stream);
  ok(gpumem_h2d_async(block, mine.data(), MiB, stream));
  auto unpinning = on_thread([&] { ok(gpumem_unpin(mine.data())); });
  CHECK(is_still_running(unpinning));
  gate.open();
  unpinning.get();
  CHECK(holds(block, 2, MiB));
  CHECK(info(mine.data()).kind == GPUMEM_KIND_PAGEABLE);
  CHECK_INVALID(gpumem_unpin(mine.data()), "not the start");
}

CONTRACT_TEST("prefetch and advice keep the contents, and take only managed memory", "[kinds]") {
  if (!(properties().features & GPUMEM_FEATURE_PREFETCH)) SKIP("the device takes neither");
  const Block managed(4 * MiB, stream, GPUMEM_KIND_MANAGED);
  const Block device(64, stream);
  const Bytes sent = noise(4 * MiB);
  std::memcpy(managed, sent.data(), sent.size());
  for (const int where : {0, GPUMEM_HOST, GPUMEM_CURRENT_DEVICE}) {
    for (gpumem_advice_t advice = GPUMEM_ADVICE_READ_MOSTLY; advice <= GPUMEM_ADVICE_CLEAR;
         ++advice) {
      ok(gpumem_advise(managed, sent.size(), advice, where));
      ok(gpumem_prefetch_async(managed + 1, MiB, where, stream));
    }
  }
  platform().wait(stream);
  CHECK(std::memcmp(managed, sent.data(), sent.size()) == 0);
  CHECK_INVALID(gpumem_prefetch_async(device, 64, 0, stream), "not managed");
  CHECK_INVALID(gpumem_prefetch_async(managed, 4 * MiB + 1, 0, stream), "overrun");
  CHECK_INVALID(gpumem_prefetch_async(managed, 64, 99, stream), "no device 99");
  CHECK_INVALID(gpumem_advise(managed, 64, 0, 0), "advice 0");
}

CONTRACT_TEST("reallocation keeps the kind and the contents", "[realloc]") {
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  const uint64_t flags = GENERATE(as<uint64_t>{}, 0, GPUMEM_REQUEST_SYNC);
  size_t bytes = 100;
  void* ptr = allocate(request(bytes, stream, kind, flags));
  int byte = 0;
  for (const size_t next : {size_t{200}, size_t{5000}, MiB, 3 * MiB, 33 * MiB, 34 * MiB, 40 * MiB,
                            33 * MiB, MiB, MiB - 1, size_t{7}}) {
    CAPTURE(bytes, next);
    platform().write(ptr, ++byte, bytes, stream);
    ok(gpumem_realloc(&ptr, next, stream));
    platform().wait(stream);
    REQUIRE(holds(ptr, byte, std::min(bytes, next)));
    REQUIRE(info(ptr).kind == kind);
    REQUIRE(info(ptr).block_bytes == next);
    REQUIRE(stats(kind).live_bytes == (next + 255) / 256 * 256);
    bytes = next;
  }
  void* const before = ptr;
  CHECK(gpumem_realloc(&ptr, SIZE_MAX, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(ptr == before);
  CHECK(holds(ptr, byte, bytes));
  ok(gpumem_realloc(&ptr, 0, stream));
  CHECK(ptr == nullptr);
}

CONTRACT_TEST("reallocation stays in place when it can", "[realloc]") {
  void* ptr = nullptr;
  ok(gpumem_realloc(&ptr, 512 * KiB, stream));
  void* const first = ptr;
  ok(gpumem_realloc(&ptr, MiB, stream));
  CHECK(ptr == first);
  ok(gpumem_realloc(&ptr, 300 * KiB, stream));
  CHECK(ptr == first);
  const Block neighbour(MiB, stream);
  CHECK(static_cast<void*>(neighbour) == at(first, 300 * KiB));
  ok(gpumem_realloc(&ptr, 400 * KiB, stream));
  CHECK(ptr != first);
  void* inside = at(ptr, 256);
  CHECK_INVALID(gpumem_realloc(&inside, 10, stream), "into a block");
  ok(gpumem_free(ptr, stream));
}

CONTRACT_TEST("a tail that another stream still reads is not reused by shrinking", "[realloc]") {
  const OwnStream other;
  void* ptr = allocate(MiB, stream);
  Witness witness(at(ptr, 768 * KiB), 256 * KiB, other);
  ok(gpumem_record_use(ptr, other));
  ok(gpumem_realloc(&ptr, 768 * KiB, stream));
  scribble(300 * KiB, stream);
  ok(gpumem_realloc(&ptr, MiB, stream));
  platform().write(ptr, 0, MiB, stream);
  platform().wait(stream);
  CHECK(witness.found_it_intact());
  ok(gpumem_free(ptr, stream));
}

CONTRACT_TEST("a growable block grows and shrinks at one address", "[growable][held]") {
  void* ptr = allocate_growable(0, 64 * GiB, stream);
  void* const address = ptr;
  REQUIRE(ptr != nullptr);
  CHECK(stats().reserved_bytes == 0);
  const Bytes sent = noise(70 * MiB);
  ok(gpumem_realloc(&ptr, 1000, stream));
  ok(gpumem_h2d(ptr, sent.data(), 1000, stream));
  CHECK_INVALID(gpumem_h2d(ptr, sent.data(), 1001, stream), "overrun");
  ok(gpumem_realloc(&ptr, 200 * MiB + 1, stream));
  CHECK(stats().reserved_bytes == 202 * MiB);
  ok(gpumem_h2d(at(ptr, 1000), &sent[1000], sent.size() - 1000, stream));

  Witness witness(at(ptr, 199 * MiB), MiB, stream);
  ok(gpumem_realloc(&ptr, sent.size(), stream));
  REQUIRE(stats().reserved_bytes == 202 * MiB);
  CHECK(witness.found_it_intact());
  ok(gpumem_stream_synchronize(stream));
  CHECK(stats().reserved_bytes == 130 * MiB);
  CHECK((read(ptr, sent.size()) == sent));
  ok(gpumem_realloc(&ptr, 0, stream));
  CHECK(stats().reserved_bytes == 0);
  CHECK(ptr == address);
  ok(gpumem_free(ptr, stream));
}

CONTRACT_TEST("a failed growth leaves the contents", "[growable]") {
  ok(gpumem_set_limit(0, 256 * MiB));
  const Block other(100 * MiB, stream);
  void* ptr = allocate_growable(MiB, GiB, stream);
  platform().write(ptr, 3, MiB, stream);
  CHECK_REFUSED(gpumem_realloc(&ptr, 200 * MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "limit");
  CHECK_INVALID(gpumem_realloc(&ptr, GiB + 1, stream), "max_bytes");
  CHECK(stats().reserved_bytes == 102 * MiB);
  CHECK(info(ptr).block_bytes == MiB);
  CHECK(holds(ptr, 3, MiB));
  ok(gpumem_free(ptr, stream));
  CHECK(stats().reserved_bytes == 100 * MiB);
}

CONTRACT_TEST("a shrink outlasts a failed growth", "[growable]") {
  ok(gpumem_set_limit(0, 256 * MiB));
  void* ptr = allocate_growable(128 * MiB, GiB, stream);
  platform().dawdle(50'000, stream);
  ok(gpumem_realloc(&ptr, MiB, stream));
  CHECK(gpumem_realloc(&ptr, GiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  ok(gpumem_stream_synchronize(stream));
  CHECK(stats().reserved_bytes == 64 * MiB);
  ok(gpumem_free(ptr, stream));
}

CONTRACT_TEST("shrinking needs no room", "[realloc]") {
  ok(gpumem_set_limit(0, 100 * MiB));
  void* ptr = allocate(100 * MiB, stream);
  ok(gpumem_realloc(&ptr, 40 * MiB, stream));
  CHECK(info(ptr).block_bytes == 40 * MiB);
  ok(gpumem_free(ptr, stream));
}
