#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>

#include "support/helpers.hpp"

using namespace test;

CONTRACT_TEST("blocks are aligned and do not overlap", "[allocation]") {
  std::vector<std::pair<void*, size_t>> blocks;
  for (size_t bytes = 1; bytes < 100 * MiB; bytes = bytes * 3 / 2 + 1) {
    void* const ptr = allocate(bytes, stream);
    CHECK(reinterpret_cast<uintptr_t>(ptr) % 256 == 0);
    blocks.emplace_back(ptr, bytes);
  }
  std::sort(blocks.begin(), blocks.end());
  for (size_t i = 1; i < blocks.size(); ++i)
    CHECK(at(blocks[i - 1].first, blocks[i - 1].second) <= at(blocks[i].first, 0));
  for (const auto& block : blocks) ok(gpumem_free(block.first, stream));
}

CONTRACT_TEST("any alignment up to 2 MiB is kept", "[allocation]") {
  const Block spoiler(300 * KiB + 256, stream);
  for (size_t alignment = 1; alignment <= 2 * MiB; alignment *= 2) {
    gpumem_request_t wanted = request(300 * KiB, stream);
    wanted.alignment = alignment;
    void* ptr = allocate(wanted);
    CHECK(reinterpret_cast<uintptr_t>(ptr) % std::max<size_t>(alignment, 256) == 0);
    ok(gpumem_realloc(&ptr, 5 * MiB, stream));
    CHECK(reinterpret_cast<uintptr_t>(ptr) % alignment == 0);
    ok(gpumem_free(ptr, stream));
  }
}

CONTRACT_TEST("blocks for any stream are aligned as cudaMalloc's are", "[allocation]") {
  std::vector<void*> blocks;
  for (size_t bytes = 1; bytes < 4 * MiB; bytes += bytes / 8 + 100) {
    blocks.push_back(allocate_sync(bytes));
    CHECK(reinterpret_cast<uintptr_t>(blocks.back()) % 512 == 0);
    blocks.push_back(allocate(bytes, stream));
  }
  for (void* ptr : blocks) ok(gpumem_free_deferred(ptr));
}

CONTRACT_TEST("zero bytes and NULL succeed", "[allocation]") {
  void* ptr = &ptr;
  ok(gpumem_malloc(&ptr, 0, stream));
  CHECK(ptr == nullptr);
  ok(gpumem_malloc_sync(&ptr, 0));
  ok(gpumem_malloc_and_upload(&ptr, nullptr, 0, stream));
  CHECK(ptr == nullptr);
  CHECK(gpumem_free(nullptr, stream) == GPUMEM_OK);
  CHECK(gpumem_free_sync(nullptr) == GPUMEM_OK);
  CHECK(gpumem_free_deferred(nullptr) == GPUMEM_OK);
  CHECK(gpumem_record_use(nullptr, stream) == GPUMEM_OK);
  CHECK(gpumem_h2d(nullptr, nullptr, 0, stream) == GPUMEM_OK);
}

CONTRACT_TEST("a stream reuses its own freed block at once", "[allocation]") {
  const size_t bytes = GENERATE(as<size_t>{}, MiB, 40 * MiB);
  const Gate gate(stream);
  void* const first = allocate(bytes, stream);
  ok(gpumem_free(first, stream));
  const Block second(bytes, stream);
  CHECK(static_cast<void*>(second) == first);
}

CONTRACT_TEST("absurd sizes are refused without a wait", "[allocation]") {
  const size_t bytes =
      GENERATE(as<size_t>{}, SIZE_MAX, SIZE_MAX - 255, size_t{1} << 63, size_t{1} << 50);
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  const Block warm(MiB, stream);
  const Gate gate(stream);
  void* ptr = &ptr;
  const gpumem_request_t wanted = request(bytes, stream, kind);
  CHECK_REFUSED(gpumem_malloc_ex(&ptr, &wanted), GPUMEM_ERROR_OUT_OF_MEMORY, "never fit");
  CHECK(ptr == nullptr);
  CHECK_REFUSED(gpumem_malloc(&ptr, bytes, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "1.0 MiB live");
}

CONTRACT_TEST("bad requests name their fault", "[allocation]") {
  void* ptr = nullptr;
  const auto changed = [&](auto change) {
    gpumem_request_t wanted = request(64, stream);
    change(wanted);
    return gpumem_malloc_ex(&ptr, &wanted);
  };
  CHECK_INVALID(gpumem_malloc(nullptr, 64, stream), "gpumem_malloc: out_ptr is NULL");
  CHECK_INVALID(gpumem_malloc_ex(&ptr, nullptr), "request is NULL");
  CHECK_INVALID(changed([](auto& r) { r.struct_size = 0; }), "struct_size");
  CHECK_INVALID(changed([](auto& r) { r.kind = GPUMEM_KIND_PAGEABLE; }), "kind 3");
  CHECK_INVALID(changed([](auto& r) { r.alignment = 384; }), "alignment 384");
  CHECK_INVALID(changed([](auto& r) { r.alignment = 4 * MiB; }), "up to 2 MiB");
  CHECK_INVALID(changed([](auto& r) { r.flags = 64; }), "unknown bits");
  CHECK_INVALID(changed([](auto& r) { r.on_device = 1; }), "GPUMEM_DEVICE(1)");
  CHECK_INVALID(changed([](auto& r) { r.on_device = GPUMEM_DEVICE(99); }), "no device 99");
  CHECK_INVALID(changed([](auto& r) { r.max_bytes = 8; }), "max_bytes");
  CHECK_INVALID(changed([](auto& r) { r.max_bytes = SIZE_MAX; }), "max_bytes");
}

CONTRACT_TEST("a newer header's struct works while its new fields are unset", "[allocation]") {
  struct {
    gpumem_request_t known;
    uint64_t newer;
  } wanted{request(64, stream), 0};
  wanted.known.struct_size = sizeof wanted;
  ok(gpumem_free(allocate(wanted.known), stream));
  wanted.newer = 1;
  void* ptr = nullptr;
  CHECK_REFUSED(gpumem_malloc_ex(&ptr, &wanted.known), GPUMEM_ERROR_UNSUPPORTED, "this version");
}

CONTRACT_TEST("a wrong free is an error and changes nothing", "[allocation]") {
  const size_t bytes = GENERATE(as<size_t>{}, 4 * KiB, MiB, 40 * MiB);
  const int way = GENERATE(0, 1, 2);
  const auto free = [&](void* ptr) {
    return way == 0   ? gpumem_free(ptr, stream)
           : way == 1 ? gpumem_free_deferred(ptr)
                      : gpumem_free_sync(ptr);
  };
  void* const ptr = allocate(bytes, stream);
  int on_the_stack = 0;
  CHECK_INVALID(free(at(ptr, 512)), "512 bytes into a block");
  CHECK_INVALID(free(&on_the_stack), "not from gpumem");
  CHECK_INVALID(free(platform().allocate(GPUMEM_KIND_DEVICE, bytes).get()), "not from gpumem");
  CHECK(stats().live_blocks == 1);
  ok(free(ptr));
  CHECK_INVALID(free(ptr), "freed");
}

CONTRACT_TEST("of two threads that free one block only one succeeds", "[allocation]") {
  ok(gpumem_set_setting("cache_limit", "0"));
  for (int round = 0; round < 200; ++round) {
    void* const ptr = allocate(round % 2 ? MiB : 32 * MiB, stream);
    auto other = on_thread([&] { return gpumem_free(ptr, stream); });
    const gpumem_status_t mine = gpumem_free(ptr, stream);
    REQUIRE(mine + other.get() == GPUMEM_ERROR_INVALID_ARGUMENT);
  }
}

CONTRACT_TEST("threads that race on addresses the driver reissues keep their own blocks",
              "[allocation]") {
  ok(gpumem_set_setting("cache_limit", "0"));
  Signals* const signals = fresh_signals();
  const auto work = [&](int byte) {
    const OwnStream own;
    for (int round = 0; round < 200; ++round) {
      void* const ptr = allocate(32 * MiB, own);
      platform().write(ptr, byte, 256, own);
      platform().expect(ptr, byte, 256, signals, own);
      ok(gpumem_free(ptr, own));
      ok(gpumem_stream_synchronize(own));
    }
  };
  auto other = on_thread([&] { work(1); });
  work(2);
  other.get();
  CHECK(signals->mismatches == 0);
}

CONTRACT_TEST("a pointer says what it is", "[inspect]") {
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  void* const ptr = allocate(1000, stream, kind);
  const gpumem_pointer_info_t own = info(at(ptr, 999));
  CHECK(own.kind == kind);
  CHECK(own.device == 0);
  CHECK(own.block == ptr);
  CHECK(own.block_bytes == 1000);
  CHECK(own.device_ptr == at(ptr, 999));

  const auto foreign = platform().allocate(kind, 1000);
  CHECK(info(foreign.get()).kind == kind);
  CHECK(info(foreign.get()).block == nullptr);
  CHECK(info(&kind).kind == GPUMEM_KIND_PAGEABLE);
  CHECK(info(nullptr).device == GPUMEM_HOST);

  gpumem_pointer_info_t cleared = own;
  CHECK_INVALID(gpumem_get_pointer_info(&cleared, at(ptr, 1000)), "past the end");
  CHECK(cleared.block == nullptr);
  ok(gpumem_free(ptr, stream));
  CHECK_INVALID(gpumem_get_pointer_info(&cleared, ptr), "no live block");
}

CONTRACT_TEST("any byte of a block of any size leads back to it", "[inspect]") {
  std::vector<std::pair<void*, size_t>> blocks;
  for (size_t bytes = 100; bytes < 600 * MiB; bytes += bytes / 2) {
    for (const size_t each : {bytes, size_t{300}})
      blocks.emplace_back(allocate(each, stream), each);
  }
  for (const auto& [ptr, bytes] : blocks) {
    for (size_t offset = 0; offset < bytes;
         offset = std::min(2 * offset + 1, std::max(bytes - 1, offset + 1)))
      REQUIRE(info(at(ptr, offset)).block == ptr);
  }
  for (const auto& block : blocks) ok(gpumem_free(block.first, stream));
}

CONTRACT_TEST("a question about a pointer may race with its free and a trim", "[inspect]") {
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_MANAGED);
  std::atomic<void*> latest{nullptr};
  auto churn = on_thread([&] {
    for (size_t round = 0; round < 300; ++round) {
      latest = allocate(round % 2 ? 3 * MiB : 5 * KiB, stream, kind);
      ok(gpumem_free(latest, stream));
      ok(gpumem_trim(0, 0));
    }
  });
  while (churn.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) {
    gpumem_pointer_info_t facts{};
    facts.struct_size = sizeof facts;
    char* const asked = at(latest, 0);
    const gpumem_status_t status = gpumem_get_pointer_info(&facts, asked ? asked + KiB : nullptr);
    if (status == GPUMEM_ERROR_INVALID_ARGUMENT || (status == GPUMEM_OK && !facts.block)) continue;
    REQUIRE(status == GPUMEM_OK);
    REQUIRE((facts.block_bytes == 3 * MiB || facts.block_bytes == 5 * KiB));
  }
  CHECK_NOTHROW(churn.get());
}

CONTRACT_TEST("the figures add up", "[inspect][held]") {
  const gpumem_stats_t before = stats();
  const Block small(1000, stream);
  void* const large = allocate(64 * MiB, stream);
  Gate gate(stream);
  ok(gpumem_free(large, stream));
  const gpumem_stats_t after = stats();
  CHECK(after.live_bytes == 1024);
  CHECK(after.live_blocks == 1);
  CHECK(after.allocations == before.allocations + 2);
  CHECK(after.reserved_bytes == 66 * MiB);
  CHECK(after.cached_bytes == 66 * MiB - 1024);
  CHECK(after.pending_bytes == 64 * MiB);
  CHECK(after.peak_live_bytes == 64 * MiB + 1024);
  CHECK(after.peak_reserved_bytes == 66 * MiB);
  CHECK(after.segments == 1 + 8);
  CHECK(after.limit_bytes == SIZE_MAX);
  gate.open();
  ok(gpumem_stream_synchronize(stream));
  ok(gpumem_reset_peaks(0));
  CHECK(stats().pending_bytes == 0);
  CHECK(stats().peak_live_bytes == 1024);
}

CONTRACT_TEST("churn reserves at most a quarter more than is live", "[allocation]") {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> exponent(8, 24);
  std::vector<void*> live(1000);
  for (int step = 0; step < 100'000; ++step) {
    void*& slot = live[random() % live.size()];
    ok(gpumem_free(slot, stream));
    slot = allocate(static_cast<size_t>(std::exp2(exponent(random))), stream);
  }
  CHECK(stats().peak_reserved_bytes <= stats().peak_live_bytes / 4 * 5);
  for (void* ptr : live) ok(gpumem_free(ptr, stream));
}

CONTRACT_TEST("eighty streams with little on each reserve little", "[allocation]") {
  std::vector<void*> blocks;
  for (int i = 0; i < 80; ++i) {
    const OwnStream own;
    blocks.push_back(allocate(512 * KiB, own));
    blocks.push_back(allocate(100, own));
  }
  CHECK(stats().reserved_bytes <= 44 * MiB);
  for (void* ptr : blocks) ok(gpumem_free(ptr, stream));
}
