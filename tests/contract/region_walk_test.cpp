// A seeded walk in which threads share more regions than fit. Nothing but acquires and releases
// orders their streams, and every block is read by work that is still queued at the release.
// GPUMEM_TEST_WALK_STEPS and GPUMEM_TEST_WALK_SEED lengthen and vary it.
#include <atomic>
#include <cmath>
#include <mutex>
#include <optional>
#include <random>

#include "../../src/base/shared_mutex.hpp"
#include "support/own_region.hpp"

using namespace test;

namespace {

constexpr size_t kWalkers = 3;
constexpr size_t kMostBlocks = 4;
constexpr size_t kLargestBlock = 2 * MiB;
// Each block can keep two pages, and a region's growth or a resize needs as much again for one.
// With a region and a plain block for each walker, every request fits and none may be refused.
constexpr size_t kRoom = kWalkers * (kMostBlocks + 2) * 2 * kLargestBlock;

struct Marked {
  size_t edge() const { return std::min<size_t>(bytes, 256); }

  void* ptr;
  size_t bytes;
  int byte;
};

struct Submap {
  // Readers share it. It orders the calls, but none of the work that they queue.
  gpumem::internal::SharedMutex mutex;
  std::optional<OwnRegion> region;
  std::vector<Marked> blocks;
};

struct Map {
  Submap submaps[48];
  Signals* signals = fresh_signals();
  std::atomic<size_t> evictions_seen{0};
};

class RegionWalker {
 public:
  RegionWalker(uint64_t seed, Map& map) : random_(seed), map_(map) {}

  void step() {
    Submap& submap = map_.submaps[pick(std::size(map_.submaps))];
    Stream const stream = streams_[pick(std::size(streams_))];
    const size_t roll = pick(100);
    if (roll < 35) return read(submap, stream);
    if (roll < 45) return use_plain_memory(stream);
    if (roll < 46) return pick(4) ? platform().validate(0) : ok(gpumem_trim(0, 0));
    const std::lock_guard alone(submap.mutex);
    if (!submap.region || roll < 48) return replace(submap);
    if (roll < 51) return submap.region->evict();
    if (roll < 54) return ok(gpumem_region_prefetch(*submap.region));
    roll < 58 ? free_one(submap, stream) : change(submap, stream);
  }

 private:
  size_t pick(size_t choices) { return random_() % choices; }
  size_t pick_size() { return pick(3) ? 1 + pick(kLargestBlock) : size_t{1} << pick(21); }

  void mark(Marked& block, Stream stream) {
    block.byte = static_cast<int>(pick(256));
    platform().write(block.ptr, block.byte, block.edge(), stream);
    ok(gpumem_memset_async(at(block.ptr, block.bytes - block.edge()), block.byte, block.edge(),
                           stream));
  }

  void verify(const Marked& block, Stream stream) {
    platform().expect(at(block.ptr, pick(2) * (block.bytes - block.edge())), block.byte,
                      block.edge(), map_.signals, stream);
  }

  // False if the contents were discarded.
  bool acquire(Submap& submap, Stream stream, bool is_read_only) {
    map_.evictions_seen += !submap.region->is_whole();
    const gpumem_status_t status = is_read_only
                                       ? gpumem_region_acquire_read_only(*submap.region, stream)
                                       : gpumem_region_acquire(*submap.region, stream);
    if (status != GPUMEM_CONTENTS_LOST) ok(status);
    return status == GPUMEM_OK;
  }

  void verify_and_release(Submap& submap, Stream stream) {
    if (pick(4) == 0) platform().dawdle(static_cast<int>(pick(300)), stream);
    for (const Marked& block : submap.blocks) verify(block, stream);
    submap.region->release(stream);
  }

  void read(Submap& submap, Stream stream) {
    const std::shared_lock shared(submap.mutex);
    if (!submap.region) return;
    acquire(submap, stream, true) ? verify_and_release(submap, stream)
                                  : submap.region->release(stream);
  }

  void change(Submap& submap, Stream stream) {
    if (!acquire(submap, stream, false)) {
      for (Marked& block : submap.blocks) mark(block, stream);
    }
    if (submap.blocks.size() < kMostBlocks && pick(4)) {
      const size_t bytes = pick_size();
      gpumem_request_t wanted = submap.region->request(bytes, stream);
      wanted.flags = pick(20) ? 0 : GPUMEM_REQUEST_SYNC;
      mark(submap.blocks.emplace_back(Marked{allocate(wanted), bytes, 0}), stream);
    } else if (!submap.blocks.empty()) {
      Marked& block = submap.blocks[pick(submap.blocks.size())];
      verify(block, stream);
      if (pick(2)) ok(gpumem_realloc(&block.ptr, block.bytes = pick_size(), stream));
      mark(block, stream);
    }
    verify_and_release(submap, stream);
  }

  // With no acquire, and so perhaps under the work of earlier releases on any stream.
  void free_one(Submap& submap, Stream stream) {
    if (submap.blocks.empty()) return;
    void* const ptr = submap.blocks.back().ptr;
    submap.blocks.pop_back();
    ok(pick(2) ? gpumem_free(ptr, stream) : gpumem_free_deferred(ptr));
  }

  void replace(Submap& submap) {
    submap.blocks.clear();
    submap.region.emplace(static_cast<int>(pick(2)), pick(4) ? 0 : GPUMEM_REGION_DISCARD);
  }

  void use_plain_memory(Stream stream) {
    const size_t bytes = pick_size();
    Marked block{allocate(bytes, stream), bytes, 0};
    mark(block, stream);
    verify(block, stream);
    ok(gpumem_free(block.ptr, stream));
  }

  std::mt19937_64 random_;
  Map& map_;
  const OwnStream streams_[2] = {OwnStream(), OwnStream()};
};

}  // namespace

CONTRACT_TEST("a random walk over regions sees no wrong byte and no refusal", "[walk][region]") {
  // A step here moves megabytes, so it counts as fifty of the other walks'.
  const size_t steps =
      from_environment("GPUMEM_TEST_WALK_STEPS", kIsSanitized ? 60'000 : 300'000) / 50;
  const uint64_t seed = from_environment("GPUMEM_TEST_WALK_SEED", 1);
  ok(gpumem_set_limit(0, kRoom));
  ok(gpumem_set_setting("pinned_limit", "32MiB"));
  Map map;
  std::future<void> walks[kWalkers];
  for (size_t i = 0; i < kWalkers; ++i) {
    walks[i] = on_thread([&, i] {
      RegionWalker walker(seed * kWalkers + i, map);
      for (size_t step = 0; step < std::max<size_t>(steps / kWalkers, 200); ++step) walker.step();
    });
  }
  for (auto& each : walks) each.get();
  platform().wait_for_all();
  CHECK(map.signals->mismatches == 0);
  CHECK(map.evictions_seen > 0);
  CHECK(stats().peak_reserved_bytes <= kRoom);
}
