// Placement, with no device at all.
#include "placement/arena.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <random>

using namespace gpumem::internal;

namespace {

constexpr Span kRange{GiB, GiB + 64 * MiB};

Block& add_free(Arena& arena, Span span) {
  arena.prepare(Zone::large);
  return arena.release(arena.add(span, Zone::large, span.begin == kRange.begin), 0).hole;
}

Block* take(Arena& arena, size_t size, size_t alignment = kUnit) {
  Block* const hole = arena.find(Zone::large, size, alignment);
  if (!hole) return nullptr;
  arena.prepare_to_cut();
  const Address begin = align_up(hole->address, alignment);
  return &arena.take(*hole, {begin, begin + size});
}

}  // namespace

TEST_CASE("an arena stays sound as addresses come and go, and in the end is whole again",
          "[arena]") {
  std::mt19937_64 random(3);
  Arena arena(&random);
  add_free(arena, kRange);
  std::vector<Block*> taken(300);
  std::vector<Span> lent;
  for (int step = 0; step < 60'000; ++step) {
    Block*& block = taken[random() % taken.size()];
    if (block && random() % 8 == 0) {
      lent.push_back(block->span());
      arena.prepare(Zone::large);
      arena.remove(*block);
    } else if (block) {
      arena.release(*block, 0);
    }
    if (lent.size() > 20) {
      std::swap(lent[random() % lent.size()], lent.back());
      add_free(arena, lent.back());
      lent.pop_back();
    }
    const auto bytes = static_cast<size_t>(std::exp2(static_cast<double>(random() % 2000) / 100));
    const size_t alignment = random() % 8 ? kUnit : kUnit << random() % 10;
    block = take(arena, align_up(bytes, kUnit), alignment);
    REQUIRE(block);
    REQUIRE(block->address % alignment == 0);
    REQUIRE(block->size == align_up(bytes, kUnit));
    if (step % 200 == 0) arena.validate();
  }
  for (Block* block : taken) arena.release(*block, 0);
  for (const Span span : lent) add_free(arena, span);
  arena.validate();
  CHECK(take(arena, kRange.bytes()));
  CHECK_FALSE(take(arena, kUnit));
}

TEST_CASE("blocks of two ranges that touch do not merge", "[arena]") {
  Arena arena(nullptr);
  add_free(arena, kRange);
  add_free(arena, {kRange.begin - MiB, kRange.begin});
  arena.validate();
  CHECK(arena.free_bytes() == kRange.bytes() + MiB);
  CHECK_FALSE(take(arena, kRange.bytes() + kUnit));
}

TEST_CASE("no free byte looks older than it is", "[arena]") {
  constexpr size_t kUnits = 256;
  std::mt19937_64 random(4);
  Arena arena(nullptr);
  add_free(arena, {kRange.begin, kRange.begin + kUnits * kUnit});
  std::vector<Epoch> truth(kUnits);
  const auto units_of = [&](Span span) {
    return std::pair(&truth[(span.begin - kRange.begin) / kUnit], span.bytes() / kUnit);
  };
  const auto latest_in = [&](Span span) {
    const auto [first, count] = units_of(span);
    return *std::max_element(first, first + count);
  };
  std::vector<Block*> taken(12);
  for (Epoch now = 1; now < 20'000; now += random() % 2) {
    Block*& block = taken[random() % taken.size()];
    if (block) {
      // Some blocks have waited for other fences, and so come back late.
      const Epoch freed_at = std::max(block->taken.freed_at, now - random() % 4 / 3 * (now / 2));
      const auto [first, count] = units_of(block->span());
      std::fill_n(first, count, freed_at);
      const Block& hole = arena.release(*block, freed_at).hole;
      hole.free.for_each_part(hole.span(), 0,
                              [&](Span part, Epoch epoch) { REQUIRE(epoch >= latest_in(part)); });
    }
    block = take(arena, (1 + random() % 20) * kUnit);
    if (block) REQUIRE(block->taken.freed_at >= latest_in(block->span()));
  }
}

TEST_CASE("a temporary at the edge of an idle block leaves the rest idle", "[arena]") {
  Arena arena(nullptr);
  Block* hole = &add_free(arena, kRange);
  for (Epoch now = 1; now < 10; ++now) hole = &arena.release(*take(arena, now * KiB), now).hole;
  CHECK(hole->free.within({kRange.begin + 9 * KiB, kRange.end}).latest == 0);
}
