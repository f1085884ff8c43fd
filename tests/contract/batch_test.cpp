#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "support/helpers.hpp"

using namespace test;

namespace {

using Batch = std::vector<gpumem_copy_t>;

struct Slice {
  size_t offset;
  size_t bytes;
};

// Disjoint, with gaps, of any size up to 2^`largest_log2`, some empty, in no order.
std::vector<Slice> scatter(size_t count, double largest_log2, size_t& out_span) {
  std::mt19937_64 random(count);
  std::uniform_real_distribution<double> exponent(-1, largest_log2);
  std::vector<Slice> slices(count);
  out_span = 0;
  for (Slice& slice : slices) {
    slice = {out_span + random() % 19, static_cast<size_t>(std::exp2(exponent(random)))};
    out_span = slice.offset + slice.bytes;
  }
  std::shuffle(slices.begin(), slices.end(), random);
  out_span += 32;
  return slices;
}

Batch batch_of(const std::vector<Slice>& slices, void* dst, const void* src) {
  Batch batch;
  for (const auto& [offset, bytes] : slices)
    batch.push_back({at(dst, offset), static_cast<const char*>(src) + offset, bytes});
  return batch;
}

}  // namespace

CONTRACT_TEST("a batch moves its entries and nothing between them", "[batch]") {
  const auto [count, largest_log2] =
      GENERATE(std::pair<size_t, double>{1, 10}, std::pair<size_t, double>{2, 12},
               std::pair<size_t, double>{8, 16}, std::pair<size_t, double>{3000, 17},
               std::pair<size_t, double>{40, 24});
  const int host_memory = GENERATE(0, 1, 2);
  const auto copy = GENERATE(gpumem_copy_batch, gpumem_copy_batch_async);
  CAPTURE(count, host_memory);
  size_t span = 0;
  const std::vector<Slice> slices = scatter(count, largest_log2, span);
  const Bytes sent = noise(span);
  Bytes expected(span, 0);
  for (const auto& [offset, bytes] : slices) std::memcpy(&expected[offset], &sent[offset], bytes);

  Bytes pageable(span);
  const Block own_pinned(span, stream, GPUMEM_KIND_PINNED);
  const auto foreign_pinned = platform().allocate(GPUMEM_KIND_PINNED, span);
  void* const hosts[] = {pageable.data(), own_pinned, foreign_pinned.get()};
  void* const host = hosts[host_memory];
  const Block first(span + 4, stream);
  const auto second = platform().allocate(GPUMEM_KIND_DEVICE, span + 5);
  ok(gpumem_memset_async(first, 0, span + 4, stream));
  ok(gpumem_memset_async(second.get(), 0, span + 5, stream));

  std::memcpy(host, sent.data(), span);
  ok(copy(batch_of(slices, first + 4, host).data(), count, GPUMEM_H2D, stream));
  ok(copy(batch_of(slices, at(second.get(), 5), first + 4).data(), count, GPUMEM_D2D, stream));
  platform().wait(stream);
  CHECK((read(first + 4, span) == expected));
  CHECK((read(at(second.get(), 5), span) == expected));

  std::memset(host, 0, span);
  ok(gpumem_h2d(first, sent.data(), span, stream));
  ok(copy(batch_of(slices, host, first).data(), count, GPUMEM_D2H, stream));
  if (host_memory != 0 && copy == gpumem_copy_batch_async) platform().wait(stream);
  CHECK(std::memcmp(host, expected.data(), span) == 0);
}

CONTRACT_TEST("a batch may have millions of entries", "[batch][huge]") {
  const size_t count = kIsSanitized ? 200'000 : 2'000'000;
  const Bytes sent = noise(3 * count);
  Bytes received(sent.size());
  const Block first(sent.size(), stream);
  const Block second(sent.size(), stream);
  std::vector<Slice> slices(count);
  for (size_t i = 0; i < count; ++i) slices[i] = {3 * i, 3};
  ok(gpumem_copy_batch_async(batch_of(slices, first, sent.data()).data(), count, GPUMEM_H2D,
                             stream));
  ok(gpumem_copy_batch_async(batch_of(slices, second, first).data(), count, GPUMEM_D2D, stream));
  ok(gpumem_copy_batch_async(batch_of(slices, received.data(), second).data(), count, GPUMEM_D2H,
                             stream));
  CHECK((received == sent));
}

CONTRACT_TEST("an entry may be larger than 4 GiB", "[batch][huge]") {
  if (kIsSanitized) SKIP("it needs over 8 GiB, and a sanitizer several times that");
  constexpr size_t kBytes = 4 * GiB + MiB + 3;
  const Block block(kBytes + 3, stream);
  Bytes host(kBytes + 3, 1);
  for (size_t i = 0; i < host.size(); i += 4099)
    host[i] = static_cast<unsigned char>(i / 4099 % 251);
  const std::vector<Slice> slices{{0, 1}, {1, kBytes}, {kBytes + 1, 1}, {kBytes + 2, 1}};
  ok(gpumem_copy_batch(batch_of(slices, block, host.data()).data(), 4, GPUMEM_H2D, stream));
  std::memset(host.data(), 2, host.size());
  ok(gpumem_copy_batch(batch_of(slices, host.data(), block).data(), 4, GPUMEM_D2H, stream));
  size_t wrong = 0;
  for (size_t i = 0; i + 1 < host.size(); i += 4099)
    wrong += host[i] != i / 4099 % 251 || host[i + 1] != 1;
  CHECK(wrong == 0);
  CHECK(host.back() == 1);
}

CONTRACT_TEST("a batch's list and pageable sources may be overwritten at once", "[batch]") {
  const size_t count = GENERATE(as<size_t>{}, 1, 2, 8, 9, 100);
  const size_t each = GENERATE(as<size_t>{}, 64, 100 * KiB);
  const Block block(count * each, stream);
  Bytes source(count * each, 6);
  Batch batch;
  for (size_t i = 0; i < count; ++i) batch.push_back({block + i * each, &source[i * each], each});
  platform().dawdle(5000, stream);
  ok(gpumem_copy_batch_async(batch.data(), count, GPUMEM_H2D, stream));
  std::fill(source.begin(), source.end(), 0);
  std::fill(batch.begin(), batch.end(), gpumem_copy_t{});
  platform().wait(stream);
  CHECK(holds(block, 6, count * each));
}

CONTRACT_TEST("a batch lands after the stream's earlier writes", "[batch]") {
  const size_t count = GENERATE(as<size_t>{}, 1, 2, 12);
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_MANAGED);
  const Block block(1200, stream, kind);
  platform().dawdle(5000, stream);
  platform().write(block, 1, 1200, stream);
  ok(queue(cut(block, Bytes(1200, 2).data(), 1200, count), GPUMEM_H2D, stream));
  platform().wait(stream);
  CHECK(holds(block, 2, 1200));
}

CONTRACT_TEST("pinned entries among pageable ones are read when the stream gets there", "[batch]") {
  const auto pinned = platform().allocate(GPUMEM_KIND_PINNED, 64);
  const Bytes pageable(256, 8);
  const Block block(256, stream);
  Batch batch = cut(block, pageable.data(), 256, GENERATE(4UL, 16UL));
  for (size_t i = 1; i < batch.size(); i += 2) batch[i].src = pinned.get();
  std::memset(pinned.get(), 0, 64);
  Gate gate(stream);
  platform().write(pinned.get(), 8, 64, stream);
  ok(gpumem_copy_batch_async(batch.data(), batch.size(), GPUMEM_H2D, stream));
  gate.open();
  platform().wait(stream);
  CHECK(holds(block, 8, 256));
}

CONTRACT_TEST("batches still arrive when queued ones hold all the staging memory", "[batch]") {
  const Block block(256, stream);
  StagingHog hog;
  const Bytes sent = noise(256);
  Bytes received(256);
  ok(queue(cut(block, sent.data(), 256), GPUMEM_H2D, stream));
  ok(queue(cut(received.data(), block, 256), GPUMEM_D2H, stream));
  CHECK(received == sent);
  hog.let_go();
}

CONTRACT_TEST("one bad entry stops the whole batch, and is named", "[batch]") {
  const Block block(1000, stream);
  Bytes host(1000, 1);
  ok(gpumem_memset_async(block, 0, 1000, stream));
  const auto with_last = [&](gpumem_copy_t last) {
    const Batch batch{
        {block, host.data(), 100}, {nullptr, nullptr, 0}, {block + 100, host.data(), 100}, last};
    return gpumem_copy_batch(batch.data(), batch.size(), GPUMEM_H2D, stream);
  };
  CHECK_INVALID(with_last({block + 990, host.data(), 11}),
                "entry 3: 11 bytes at offset 990 overrun");
  CHECK_INVALID(with_last({host.data() + 500, host.data(), 1}), "entry 3: dst");
  CHECK_INVALID(with_last({block + 500, block + 600, 1}), "entry 3: src");
  CHECK_INVALID(with_last({nullptr, host.data(), 1}), "entry 3: dst is NULL");
  CHECK_INVALID(gpumem_copy_batch(nullptr, 1, GPUMEM_H2D, stream), "copies is NULL");
  CHECK_INVALID(gpumem_copy_batch(nullptr, 0, 0, stream), "direction");
  CHECK(gpumem_copy_batch(nullptr, 0, GPUMEM_H2D, stream) == GPUMEM_OK);
  platform().wait(stream);
  CHECK(holds(block, 0, 1000));
}
