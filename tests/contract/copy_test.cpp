#include <cstring>

#include "support/helpers.hpp"

using namespace test;

namespace {

constexpr std::align_val_t kPage{4 * KiB};

void* pages_holding(const Bytes& bytes) {
  return std::memcpy(operator new(bytes.size(), kPage), bytes.data(), bytes.size());
}

}  // namespace

CONTRACT_TEST("small downloads are right beside another stream's large ones", "[copy]") {
  const OwnStream other;
  const Bytes sent = noise(100 * KiB);
  const Block small(sent.size(), stream);
  const Block pinned(sent.size(), stream, GPUMEM_KIND_PINNED);
  const Block large(16 * MiB, other);
  const Block sink(16 * MiB, other, GPUMEM_KIND_PINNED);
  ok(gpumem_h2d(small, sent.data(), sent.size(), stream));
  for (const size_t bytes : {size_t{1}, size_t{64}, 48 * KiB + 1, 100 * KiB - 3}) {
    for (int i = 0; i < 4; ++i) ok(gpumem_d2h_async(sink, large, 16 * MiB, other));
    Bytes received(bytes);
    ok(gpumem_d2h_async(received.data(), small + 3, bytes, stream));
    CHECK(std::equal(received.begin(), received.end(), sent.begin() + 3));
    ok(gpumem_d2h(pinned + 1, small + 2, bytes, stream));
    CHECK(std::memcmp(pinned + 1, sent.data() + 2, bytes) == 0);
  }
}

CONTRACT_TEST("bytes survive a round trip at every size and alignment", "[copy]") {
  const bool is_async = GENERATE(false, true);
  const Bytes sent = noise(70 * MiB + 64);
  const Block first(sent.size(), stream);
  const Block second(sent.size(), stream);
  std::vector<size_t> sizes{1, 3, 255, 70 * MiB + 1};
  for (size_t edge = 4 * KiB; edge <= 32 * MiB; edge *= 2)
    sizes.insert(sizes.end(), {edge - 1, edge, edge + 1});
  for (const size_t bytes : sizes) {
    CAPTURE(bytes);
    const size_t skew = bytes % 31;
    Bytes received(bytes + 2, 0xCC);
    ok((is_async ? gpumem_h2d_async : gpumem_h2d)(first + skew, &sent[skew + 1], bytes, stream));
    ok((is_async ? gpumem_d2d_async : gpumem_d2d)(second + 5, first + skew, bytes, stream));
    ok((is_async ? gpumem_d2h_async : gpumem_d2h)(&received[1], second + 5, bytes, stream));
    REQUIRE(std::memcmp(&received[1], &sent[skew + 1], bytes) == 0);
    REQUIRE((received.front() == 0xCC && received.back() == 0xCC));
  }
}

CONTRACT_TEST("any kind of memory from any allocator can be copied", "[copy]") {
  const size_t bytes = GENERATE(as<size_t>{}, 1000, 3 * MiB);
  const gpumem_kind_t near_kind = GENERATE(GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  const gpumem_kind_t far_kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_MANAGED);
  const Bytes sent = noise(bytes);
  const auto foreign_near = platform().allocate(near_kind, bytes);
  const auto foreign_far = platform().allocate(far_kind, bytes);
  const Block own_near(bytes, stream, near_kind);
  const Block own_far(bytes, stream, far_kind);
  Bytes received(bytes);
  ok(gpumem_h2d(foreign_far.get(), sent.data(), bytes, stream));
  ok(gpumem_d2h_async(own_near, foreign_far.get(), bytes, stream));
  ok(gpumem_h2d_async(own_far, own_near, bytes, stream));
  ok(gpumem_d2h_async(foreign_near.get(), own_far, bytes, stream));
  ok(gpumem_memset_async(foreign_far.get(), 0, bytes, stream));
  ok(gpumem_h2d_async(foreign_far.get(), foreign_near.get(), bytes, stream));
  ok(gpumem_d2h(received.data(), foreign_far.get(), bytes, stream));
  CHECK((received == sent));
}

CONTRACT_TEST("allocate-and-upload does both, or neither", "[copy]") {
  const Bytes sent = noise(MiB + 1);
  void* ptr = nullptr;
  ok(gpumem_malloc_and_upload(&ptr, sent.data(), sent.size(), stream));
  platform().wait(stream);
  CHECK((read(ptr, sent.size()) == sent));
  ok(gpumem_free(ptr, stream));
  CHECK_INVALID(gpumem_malloc_and_upload(&ptr, nullptr, 64, stream), "src is NULL");
  CHECK(ptr == nullptr);
}

CONTRACT_TEST("a pageable source may be overwritten right after an async upload", "[copy]") {
  const size_t bytes =
      GENERATE(as<size_t>{}, 100, 64 * KiB - 1, 64 * KiB, 256 * KiB, MiB, 33 * MiB);
  const Block block(bytes, stream);
  for (unsigned char byte = 1; byte <= 20 && (byte < 3 || bytes <= MiB); ++byte) {
    Bytes source(bytes, byte);
    platform().dawdle(1000, stream);
    ok(gpumem_h2d_async(block, source.data(), bytes, stream));
    std::memset(source.data(), 0, bytes);
    Signals* const signals = fresh_signals();
    platform().expect(block, byte, bytes, signals, stream);
    platform().wait(stream);
    REQUIRE(signals->mismatches == 0);
  }
}

CONTRACT_TEST("staging memory is not reused under a queued upload", "[copy]") {
  const OwnStream other;
  const Block first(MiB, stream);
  const Block second(MiB, other);
  Gate gate(stream);
  ok(gpumem_h2d_async(first, Bytes(MiB, 1).data(), MiB, stream));
  ok(gpumem_h2d(second, Bytes(MiB, 2).data(), MiB, other));
  gate.open();
  platform().wait(stream);
  CHECK(holds(first, 1, MiB));
  CHECK(holds(second, 2, MiB));
}

CONTRACT_TEST("a copy runs after the stream's earlier work", "[copy]") {
  const size_t bytes = GENERATE(as<size_t>{}, 100, 2 * MiB);
  const Block block(bytes, stream);
  Bytes host(bytes, 0);
  platform().dawdle(5000, stream);
  platform().write(block, 3, bytes, stream);
  ok(gpumem_d2h_async(host.data(), block, bytes, stream));
  CHECK((host == Bytes(bytes, 3)));

  platform().dawdle(5000, stream);
  ok(gpumem_stream_add_callback(
      stream, [](void* data) { static_cast<Bytes*>(data)->back() = 4; }, &host));
  ok(gpumem_h2d(block, host.data(), bytes, stream));
  CHECK(read(block, bytes).back() == 4);
}

CONTRACT_TEST("an async copy of pinned memory is only queued", "[copy][held]") {
  const size_t bytes = GENERATE(as<size_t>{}, 100, 2 * MiB);
  const auto pinned = platform().allocate(GPUMEM_KIND_PINNED, 2 * bytes);
  const Block block(bytes, stream);
  std::memset(pinned.get(), 1, 2 * bytes);
  Gate gate(stream);
  ok(gpumem_h2d_async(block, pinned.get(), bytes, stream));
  ok(gpumem_d2h_async(at(pinned.get(), bytes), block, bytes, stream));
  std::memset(pinned.get(), 2, bytes);
  gate.open();
  platform().wait(stream);
  CHECK(holds(pinned.get(), 2, 2 * bytes));
}

CONTRACT_TEST("a wrong copy is an error and writes nothing", "[copy]") {
  const size_t bytes = GENERATE(as<size_t>{}, 1024, 2 * MiB);
  const Block block(bytes, stream);
  const Block pinned(bytes, stream, GPUMEM_KIND_PINNED);
  Bytes host(bytes + 1, 9);
  ok(gpumem_memset_async(block, 1, bytes, stream));
  void* const freed = allocate(bytes, stream);
  ok(gpumem_free(freed, stream));

  CHECK_INVALID(gpumem_h2d(block + 512, host.data(), bytes, stream),
                "at offset 512 overrun dst, a block of");
  CHECK_INVALID(gpumem_d2h(host.data(), block, bytes + 1, stream), "overrun src");
  CHECK_INVALID(gpumem_h2d(block, pinned + 1, bytes, stream), "overrun src");
  CHECK_INVALID(gpumem_h2d(block + 1, host.data(), SIZE_MAX, stream), "overrun dst");
  CHECK_INVALID(gpumem_d2h(host.data(), block, SIZE_MAX, stream), "address space");
  CHECK_INVALID(gpumem_h2d(freed, host.data(), bytes, stream), "no live block");
  CHECK_INVALID(gpumem_h2d(host.data(), block, bytes, stream), "direction");
  CHECK_INVALID(gpumem_d2h(block, host.data(), bytes, stream), "direction");
  CHECK_INVALID(gpumem_d2d(block, pinned, bytes, stream), "direction");
  CHECK_INVALID(gpumem_d2d(block + 1, block, 2, stream), "overlap");
  CHECK_INVALID(gpumem_h2d(nullptr, host.data(), bytes, stream), "dst is NULL");
  CHECK_INVALID(gpumem_h2d(block, nullptr, bytes, stream), "src is NULL");
  CHECK(gpumem_h2d(host.data(), Bytes(bytes).data(), bytes, stream) ==
        GPUMEM_ERROR_INVALID_ARGUMENT);
  platform().wait(stream);
  CHECK(holds(block, 1, bytes));
  CHECK((host == Bytes(bytes + 1, 9)));
}

CONTRACT_TEST("a copy that the driver refuses does not wait for the stream", "[copy]") {
  Bytes host(128);
  const Gate gate(stream);
  CHECK(gpumem_h2d_async(host.data(), &host[64], 64, stream) == GPUMEM_ERROR_INVALID_ARGUMENT);
}

CONTRACT_TEST("a partly pinned range gives the right bytes or an error", "[copy]") {
  const size_t half = GENERATE(as<size_t>{}, 8 * KiB, 2 * MiB);
  const size_t pinned_half = GENERATE(as<size_t>{}, 0, 1);
  const Bytes sent = noise(2 * half);
  void* const range = pages_holding(sent);
  ok(gpumem_pin(at(range, pinned_half * half), half));
  const Block block(2 * half, stream);
  const gpumem_status_t status = gpumem_h2d(block, range, 2 * half, stream);
  CHECK((status == GPUMEM_OK ? read(block, 2 * half) == sent
                             : status == GPUMEM_ERROR_INVALID_ARGUMENT));
  ok(gpumem_unpin(at(range, pinned_half * half)));
  operator delete(range, kPage);
}

CONTRACT_TEST("a copy through the driver is never cut inside a pinned island", "[copy]") {
  const Bytes sent = noise(12 * MiB);
  const Block block(sent.size(), stream);
  void* const range = pages_holding(sent);
  void* const island = at(range, 3 * MiB);
  ok(gpumem_pin(island, 2 * MiB));
  StagingHog hog;
  CHECK(gpumem_h2d(block, range, sent.size(), stream) == GPUMEM_OK);
  hog.let_go();
  CHECK((read(block, sent.size()) == sent));
  ok(gpumem_unpin(island));
  operator delete(range, kPage);
}

CONTRACT_TEST("large copies behind a gate do not hold up the copy that opens it", "[copy][held]") {
  const bool is_upload = GENERATE(true, false);
  constexpr size_t kBytes = 36 * MiB;
  constexpr size_t kBlocked = 5;
  const OwnStream gated[kBlocked];
  const Block blocks(kBlocked * kBytes, stream);
  const Block mine(kBytes, stream);
  const Bytes sent = noise(kBytes);
  std::vector<std::unique_ptr<Gate>> gates;
  std::vector<std::future<void>> blocked;
  for (size_t i = 0; i < kBlocked; ++i) {
    gates.push_back(std::make_unique<Gate>(gated[i]));
    blocked.push_back(on_thread([&, i] {
      Bytes host(kBytes);
      ok(is_upload ? gpumem_h2d_async(blocks + i * kBytes, host.data(), kBytes, gated[i])
                   : gpumem_d2h(host.data(), blocks + i * kBytes, kBytes, gated[i]));
    }));
    CHECK(is_still_running(blocked.back()));
  }
  Bytes received(kBytes);
  ok(gpumem_h2d(mine, sent.data(), kBytes, stream));
  ok(gpumem_d2h(received.data(), mine, kBytes, stream));
  CHECK((received == sent));
  gates.clear();
  for (auto& copy : blocked) copy.get();
  CHECK(stats().staging_bytes <= 64 * MiB);
}

CONTRACT_TEST("eight threads copy at once", "[copy]") {
  const auto round_trips = [](uint64_t seed) {
    const OwnStream own;
    for (const size_t bytes : {300 * KiB, 5 * MiB + 1, 17 * MiB}) {
      const Bytes sent = noise(bytes, seed);
      Bytes received(bytes);
      const Block block(bytes, own);
      ok(gpumem_h2d_async(block, sent.data(), bytes, own));
      ok(gpumem_d2h(received.data(), block, bytes, own));
      if (received != sent) return false;
    }
    return true;
  };
  std::vector<std::future<bool>> threads(8);
  for (uint64_t seed = 0; seed < threads.size(); ++seed)
    threads[seed] = on_thread([=] { return round_trips(seed); });
  for (auto& thread : threads) CHECK(thread.get());
}

CONTRACT_TEST("a fill repeats its pattern at any alignment", "[fill]") {
  const size_t pattern_bytes = GENERATE(as<size_t>{}, 1, 2, 4, 8, 16);
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  const Bytes pattern = noise(pattern_bytes);
  const Block block(MiB, stream, kind);
  for (const size_t offset : {0UL, 1UL, 7UL, 16UL, 29UL}) {
    for (const size_t count : {0UL, 1UL, 3UL, 40'001UL}) {
      CAPTURE(offset, count);
      Bytes expected(offset + count * pattern_bytes + 32, 0xAB);
      for (size_t i = 0; i < count * pattern_bytes; ++i)
        expected[offset + i] = pattern[i % pattern_bytes];
      ok(gpumem_memset_async(block, 0x1AB, expected.size(), stream));
      ok(gpumem_fill_async(block + offset, pattern.data(), pattern_bytes, count * pattern_bytes,
                           stream));
      platform().wait(stream);
      REQUIRE((read(block, expected.size()) == expected));
    }
  }
}

CONTRACT_TEST("a wrong fill is an error", "[fill]") {
  const Block block(64, stream);
  Bytes host(64);
  CHECK_INVALID(gpumem_fill_async(block, host.data(), 3, 6, stream), "1, 2, 4, 8 or 16");
  CHECK_INVALID(gpumem_fill_async(block, host.data(), 32, 64, stream), "1, 2, 4, 8 or 16");
  CHECK_INVALID(gpumem_fill_async(block, host.data(), 4, 6, stream), "whole number");
  CHECK_INVALID(gpumem_fill_async(block, nullptr, 4, 8, stream), "pattern is NULL");
  CHECK_INVALID(gpumem_memset_async(block, 0, 65, stream), "overrun");
  CHECK_INVALID(gpumem_memset_async(host.data(), 0, 64, stream), "ordinary host memory");
}
