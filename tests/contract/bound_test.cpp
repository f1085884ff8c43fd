// Reserved memory follows live memory, whatever the pattern.
#include <cmath>
#include <deque>
#include <random>

#include "support/helpers.hpp"

using namespace test;

namespace {

size_t bound_for(size_t live, size_t streams) {
  return live + live / 4 + 64 * MiB + streams * 256 * KiB;
}

void check_peaks(size_t streams = 1) {
  const gpumem_stats_t figures = stats();
  CHECK(figures.peak_reserved_bytes <= bound_for(figures.peak_live_bytes, streams));
}

class Sizes {
 public:
  size_t below(size_t bound) { return random_() % bound; }
  size_t between(size_t least, size_t most) { return least + below(most - least); }
  // As many of each magnitude as of any other.
  size_t spread(size_t least, size_t most) {
    std::uniform_real_distribution<double> exponent(std::log2(least), std::log2(most));
    return static_cast<size_t>(std::exp2(exponent(random_)));
  }

 private:
  std::mt19937_64 random_{7};
};

// Blocks that last to the end of the scope, unless they are replaced.
struct Blocks : std::vector<void*> {
  using vector::vector;
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;
  ~Blocks() {
    for (void* block : *this) gpumem_free_deferred(block);
  }

  void replace(size_t index, size_t bytes, Stream stream) {
    ok(gpumem_free(std::exchange(at(index), nullptr), stream));
    at(index) = allocate(bytes, stream);
  }
};

}  // namespace

CONTRACT_TEST("blocks of mixed sizes that replace each other stay within the bound", "[bound]") {
  const bool is_spread = GENERATE(false, true);
  Sizes sizes;
  Blocks blocks(is_spread ? 400 : 100);
  for (int step = 0; step < 20'000; ++step) {
    blocks.replace(sizes.below(blocks.size()),
                   is_spread ? sizes.spread(256, 128 * MiB) : sizes.between(1, 80 * MiB), stream);
  }
  check_peaks();
}

CONTRACT_TEST("streams that churn side by side stay within the bound", "[bound]") {
  const size_t largest = GENERATE(MiB, 4 * MiB);
  const OwnStream streams[8];
  Sizes sizes;
  Blocks blocks(4000);
  for (int step = 0; step < 60'000; ++step) {
    const size_t index = sizes.below(blocks.size());
    blocks.replace(index, sizes.spread(256, largest), streams[index % std::size(streams)]);
  }
  check_peaks(std::size(streams));
}

CONTRACT_TEST("blocks that keep growing stay within the bound, behind a busy stream too",
              "[bound][native]") {
  const auto gate = GENERATE(false, true) ? std::make_unique<Gate>(stream) : nullptr;
  Blocks blocks;
  // What survives of each round stands between holes that are too small for the next.
  for (size_t bytes = 8 * MiB; bytes < 200 * MiB; bytes += bytes / 3) {
    Blocks round;
    for (size_t total = 0; total < GiB; total += bytes) {
      round.push_back(allocate(bytes, stream));
      if (round.size() % 4 == 0) blocks.push_back(allocate(2 * MiB, stream));
    }
  }
  check_peaks();
}

CONTRACT_TEST("a stream for each job keeps only the job's result", "[bound]") {
  const bool is_gpumems = GENERATE(true, false);
  Blocks results;
  for (int job = 0; job < 300; ++job) {
    Stream own = nullptr;
    if (is_gpumems) {
      ok(gpumem_stream_create(&own, nullptr));
    } else {
      own = platform().create_stream();
    }
    void* const scratch = allocate(20 * MiB, own);
    results.push_back(allocate(400 * KiB, own));
    ok(job % 2 ? gpumem_free(scratch, own) : gpumem_free_deferred(scratch));
    platform().wait(own);
    is_gpumems ? ok(gpumem_stream_destroy(own)) : platform().destroy_stream(own);
  }
  check_peaks();
}

CONTRACT_TEST("streams that take turns pass their memory on, however they wait", "[bound]") {
  enum Way { through_gpumem, through_cuda, with_deferred_frees };
  const Way way = GENERATE(through_gpumem, through_cuda, with_deferred_frees);
  const OwnStream streams[24];
  const uint64_t waits = stats().device_waits;
  Sizes sizes;
  Blocks kept;
  for (size_t turn = 0; turn < 3 * std::size(streams); ++turn) {
    Stream const own = streams[turn % std::size(streams)];
    std::vector<void*> blocks(50);
    for (void*& block : blocks) block = allocate(sizes.spread(4 * KiB, 30 * MiB), own);
    kept.push_back(std::exchange(blocks[sizes.below(blocks.size())], nullptr));
    for (void* block : blocks)
      ok(way == with_deferred_frees ? gpumem_free_deferred(block) : gpumem_free(block, own));
    way == through_gpumem ? ok(gpumem_stream_synchronize(own)) : platform().wait(own);
  }
  check_peaks(std::size(streams));
  if (way != with_deferred_frees) CHECK(stats().device_waits == waits);
}

CONTRACT_TEST("blocks that one stream makes and another frees stay within the bound", "[bound]") {
  const OwnStream consumer;
  Sizes sizes;
  std::deque<void*> queue;
  for (int item = 0; item < 3000 || !queue.empty(); ++item) {
    if (item < 3000) queue.push_back(allocate(sizes.between(MiB / 2, 24 * MiB), stream));
    if (item < 40) continue;
    ok(gpumem_free(queue.front(), consumer));
    queue.pop_front();
    platform().wait(consumer);
  }
  check_peaks(2);
}

CONTRACT_TEST("small results among large temporaries hold little after a trim", "[bound]") {
  Sizes sizes;
  Blocks results;
  {
    Blocks temporaries;
    for (int i = 0; i < 300; ++i) {
      temporaries.push_back(allocate(sizes.between(2 * MiB, 30 * MiB), stream));
      results.push_back(allocate(sizes.between(1, 100 * KiB), stream));
    }
  }
  ok(gpumem_trim(0, 0));
  const gpumem_stats_t figures = stats();
  CHECK(figures.reserved_bytes <= figures.live_bytes + 4 * MiB);
  CHECK(figures.stranded_bytes == figures.cached_bytes);
}

CONTRACT_TEST("blocks for any stream are bounded by the live ones", "[bound]") {
  const size_t bytes = GENERATE(as<size_t>{}, 100 * KiB, 6 * MiB, 150 * MiB);
  for (size_t total = 0; total < GiB; total += bytes)
    ok(gpumem_free_deferred(allocate_sync(bytes)));
  check_peaks();
}

CONTRACT_TEST("growable blocks for any stream are bounded too", "[bound]") {
  gpumem_request_t wanted = request(32 * MiB, stream, GPUMEM_KIND_DEVICE, GPUMEM_REQUEST_SYNC);
  wanted.max_bytes = GiB;
  for (int i = 0; i < 40; ++i) ok(gpumem_free_deferred(allocate(wanted)));
  check_peaks();
}

CONTRACT_TEST("work on an unrelated stream does not loosen the bound", "[bound]") {
  for (int job = 0; job < 150; ++job) {
    platform().dawdle(1000, stream);
    const OwnStream own;
    ok(gpumem_free_deferred(allocate(16 * MiB, own)));
  }
  check_peaks();
}

CONTRACT_TEST("many heaps that wait do not hide one with idle memory", "[bound][held]") {
  const Gate gate(stream);
  for (int i = 0; i < 300; ++i) {
    const OwnStream own;
    void* const ptr = allocate(256, own);
    ok(gpumem_record_stream(ptr, stream));
    ok(gpumem_free_deferred(ptr));
  }
  Stream turns[12];
  for (Stream& own : turns) {
    ok(gpumem_stream_create(&own, nullptr));
    ok(gpumem_free(allocate(200 * MiB, own), own));
    ok(gpumem_stream_destroy(own));
  }
  check_peaks();
}

CONTRACT_TEST("the old pending limit trades memory for fewer waits", "[bound]") {
  ok(gpumem_set_setting("pending_limit", "12.5%"));
  const uint64_t waits = stats().device_waits;
  for (int i = 0; i < 100; ++i) ok(gpumem_free_deferred(allocate_sync(6 * MiB)));
  CHECK(stats().reserved_bytes == 600 * MiB);
  CHECK(stats().device_waits == waits);
}

CONTRACT_TEST("streams that work side by side are not serialised by waits", "[bound][held]") {
  const OwnStream streams[4];
  const auto round = [&] {
    for (Stream own : streams) {
      void* const scratch = allocate(128 * MiB, own);
      platform().dawdle(3000, own);
      ok(gpumem_free_deferred(scratch));
    }
  };
  for (int i = 0; i < 30; ++i) round();
  const uint64_t waits = stats().device_waits;
  for (int i = 0; i < 10; ++i) round();
  CHECK(stats().device_waits == waits);
}

CONTRACT_TEST("blocks of one size fill a limit", "[bound]") {
  const size_t bytes = GENERATE(as<size_t>{}, 700 * KiB, 1920 * 1080 * 3, 23 * MiB + 1);
  ok(gpumem_set_limit(0, GiB));
  Blocks blocks;
  for (void* ptr = nullptr; gpumem_malloc(&ptr, bytes, stream) == GPUMEM_OK;) blocks.push_back(ptr);
  CHECK(GiB - stats().live_bytes < bytes);
}

CONTRACT_TEST("what a block gives up by shrinking serves the next", "[bound]") {
  const uint64_t flags = GENERATE(as<uint64_t>{}, 0, GPUMEM_REQUEST_SYNC);
  ok(gpumem_set_limit(0, GiB));
  void* ptr = allocate(request(600 * MiB, stream, GPUMEM_KIND_DEVICE, flags));
  platform().write(ptr, 4, 320 * MiB, stream);
  ok(gpumem_realloc(&ptr, 320 * MiB, stream));
  const Block rest(GiB - 320 * MiB, stream);
  platform().write(rest, 5, GiB - 320 * MiB, stream);
  platform().wait(stream);
  CHECK(holds(at(ptr, 319 * MiB), 4, MiB));
  ok(gpumem_free(ptr, stream));
}

CONTRACT_TEST("cached memory is pending, idle or stranded", "[bound][inspect][held]") {
  const Block small(KiB, stream);
  ok(gpumem_free(allocate(20 * MiB, stream), stream));
  ok(gpumem_stream_synchronize(stream));
  const OwnStream other;
  const Gate gate(other);
  ok(gpumem_free(allocate(8 * MiB, other), other));
  const gpumem_stats_t figures = stats();
  CHECK(figures.pending_bytes == 8 * MiB);
  CHECK(figures.idle_bytes == 12 * MiB);
  CHECK(figures.stranded_bytes == 2 * MiB - KiB);
  CHECK(figures.reserved_bytes == 22 * MiB);
}

CONTRACT_TEST("any call that may use the driver applies the cache limit", "[bound]") {
  ok(gpumem_set_setting("cache_limit", "16MiB"));
  Stream own = nullptr;
  ok(gpumem_stream_create(&own, nullptr));
  void* const ptr = allocate(256 * MiB, own);
  ok(gpumem_stream_destroy(own));
  ok(gpumem_free_deferred(ptr));
  CHECK(stats().reserved_bytes == 256 * MiB);
  CHECK(device_count() > 0);
  CHECK(stats().reserved_bytes <= 16 * MiB);
}

CONTRACT_TEST("a program that waits only through CUDA gets its cache limit too", "[bound]") {
  ok(gpumem_set_setting("cache_limit", "16MiB"));
  Blocks blocks(16);
  for (void*& block : blocks) block = allocate(32 * MiB, stream);
  platform().dawdle(20'000, stream);
  for (void*& block : blocks) ok(gpumem_free(std::exchange(block, nullptr), stream));
  platform().wait(stream);
  CHECK(free_bytes() > 0);
  CHECK(stats().reserved_bytes <= 16 * MiB);
}
