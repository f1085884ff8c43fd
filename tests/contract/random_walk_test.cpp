// A seeded walk over the API. Every block carries a byte, and is read just before it is freed, by
// work that is still queued then: any early reuse changes what that work sees.
// GPUMEM_TEST_WALK_STEPS and GPUMEM_TEST_WALK_SEED lengthen and vary it.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>
#include <random>

#include "support/helpers.hpp"

using namespace test;

namespace {

constexpr size_t kThreads = 3;
constexpr size_t kBlocksPerThread = 60;
// Only a block's ends carry its byte, so that large blocks cost no more than small ones.
constexpr size_t kEdge = 256;

size_t from_environment(const char* name, size_t fallback) {
  const char* const text = std::getenv(name);
  return text ? std::stoull(text) : fallback;
}

// Mismatches are told apart by the block's kind and by what wrote it last.
enum Writer { stamping, filling, uploading, batching, resizing, kWriters };
using Alarms = Signals* [3][kWriters];

void require_silence(const Alarms& alarms) {
  for (int kind = 0; kind < 3; ++kind) {
    for (int writer = 0; writer < kWriters; ++writer) {
      CAPTURE(kind, writer);
      REQUIRE(__atomic_load_n(&alarms[kind][writer]->mismatches, __ATOMIC_ACQUIRE) == 0);
    }
  }
}

struct Held {
  size_t edge() const { return std::min(bytes, kEdge); }
  char* last_edge() const { return at(ptr, bytes - edge()); }

  void* ptr;
  size_t bytes;
  gpumem_kind_t kind;
  int byte;
  size_t lane;  // all its work is ordered on this stream of its holder's
  bool is_on_allocating_stream;
  bool is_growable;
  Writer writer = stamping;
};

// Blocks that a thread left for its successors, with no work outstanding.
struct Estate {
  std::mutex mutex;
  std::vector<Held> blocks;
};

class Walker {
 public:
  Walker(uint64_t seed, bool is_cramped, const Alarms& alarms, Estate& estate)
      : random_(seed), is_cramped_(is_cramped), alarms_(alarms), estate_(estate) {
    device_ = static_cast<int>(pick(static_cast<size_t>(std::min(device_count(), 2))));
    ok(gpumem_set_device(device_));
    ok(gpumem_event_create(&event_, GPUMEM_EVENT_NO_TIMING));
    for (size_t i = 0; i < kCreated; ++i) streams_[i] = platform().create_stream(device_);
    const std::lock_guard lock(estate_.mutex);
    const auto is_elsewhere = [&](const Held& block) { return info(block.ptr).device != device_; };
    const auto mine = std::partition(estate_.blocks.begin(), estate_.blocks.end(), is_elsewhere);
    held_.assign(mine, estate_.blocks.end());
    estate_.blocks.erase(mine, estate_.blocks.end());
  }

  void step() {
    const size_t roll = pick(1000);
    if (held_.empty() || (roll < 400 && held_.size() < kBlocksPerThread)) return add_block();
    std::swap(held_[pick(held_.size())], held_.back());
    Held& block = held_.back();
    if (roll < 780) return free_last();
    if (roll < 840) return use_elsewhere(block);
    if (roll < 890) return resize(block);
    if (roll < 950) return copy(block);
    if (roll < 960) return platform().dawdle(static_cast<int>(pick(300)), streams_[block.lane]);
    if (roll < 990) return ok(gpumem_stream_synchronize(streams_[block.lane]));
    if (roll < 997) return replace_stream(pick(kCreated));
    const gpumem_stats_t figures = stats(block.kind, device_);
    if (figures.live_bytes + figures.cached_bytes != figures.reserved_bytes)
      throw std::logic_error("figures");
    if (pick(20) == 0) ok(gpumem_trim(device_, pick(8 * MiB)));
  }

  void retire() {
    while (held_.size() > kBlocksPerThread / 4) free_last();
    for (Held& block : held_) {
      platform().wait(streams_[block.lane]);
      block.is_on_allocating_stream = false;
    }
    for (size_t i = 0; i < kCreated; ++i) platform().destroy_stream(streams_[i]);
    ok(gpumem_event_destroy(event_));
    const std::lock_guard lock(estate_.mutex);
    estate_.blocks.insert(estate_.blocks.end(), held_.begin(), held_.end());
  }

 private:
  static constexpr size_t kCreated = 2;
  static constexpr size_t kLanes = 4;

  size_t pick(size_t choices) { return random_() % choices; }
  size_t pick_size(gpumem_kind_t kind) {
    const double top = kind == GPUMEM_KIND_DEVICE && pick(50) == 0 ? 26 : 19;
    return static_cast<size_t>(std::exp2(std::uniform_real_distribution<double>(0, top)(random_)));
  }

  bool found_room(gpumem_status_t status) const {
    if (is_cramped_ && status == GPUMEM_ERROR_OUT_OF_MEMORY) return false;
    ok(status);
    return true;
  }

  void stamp(Held& block, bool is_idle) {
    block.writer = stamping;
    block.byte = static_cast<int>(pick(256));
    for (char* edge : {at(block.ptr, 0), block.last_edge()}) {
      if (is_idle && block.kind != GPUMEM_KIND_DEVICE) {
        std::memset(edge, block.byte, block.edge());
      } else {
        platform().write(edge, block.byte, block.edge(), streams_[block.lane]);
      }
    }
  }

  void verify(const Held& block, Stream stream) {
    platform().expect(pick(2) ? block.ptr : block.last_edge(), block.byte, block.edge(),
                      alarms_[block.kind][block.writer], stream);
  }

  void order_after(Stream later, Stream earlier) {
    ok(gpumem_event_record(event_, earlier));
    ok(gpumem_stream_wait_event(later, event_));
  }

  void add_block() {
    const size_t roll = pick(100);
    const gpumem_kind_t kind = roll < 85   ? GPUMEM_KIND_DEVICE
                               : roll < 97 ? GPUMEM_KIND_PINNED
                                           : GPUMEM_KIND_MANAGED;
    Held block{nullptr, pick_size(kind), kind, 0, pick(kLanes), true, roll == 0 && pick(10) == 0};
    gpumem_request_t wanted =
        request(block.bytes, streams_[block.lane], kind, pick(10) == 0 ? GPUMEM_REQUEST_SYNC : 0);
    wanted.alignment = pick(10) == 0 ? size_t{1} << pick(16) : 0;
    wanted.max_bytes = block.is_growable ? 64 * MiB : 0;
    if (!found_room(roll >= 10 && roll < 60 ? gpumem_malloc(&block.ptr, block.bytes, wanted.stream)
                                            : gpumem_malloc_ex(&block.ptr, &wanted))) {
      return;
    }
    stamp(block, true);
    held_.push_back(block);
  }

  void free_last() {
    const Held block = held_.back();
    held_.pop_back();
    Stream const own = streams_[block.lane];
    verify(block, own);
    const size_t roll = pick(1000);
    if (roll == 0) return ok(gpumem_free_sync(block.ptr));
    if (roll < 500) return ok(gpumem_free(block.ptr, own));
    if (!block.is_on_allocating_stream) ok(gpumem_record_use(block.ptr, own));
    ok(roll < 800 ? gpumem_free_deferred(block.ptr)
                  : gpumem_free(block.ptr, streams_[pick(kLanes)]));
  }

  // The block's last use is on another stream, which nothing but the record orders.
  void use_elsewhere(Held& block) {
    Stream const other = streams_[pick(kLanes)];
    const bool is_announced = pick(4) == 0;
    if (is_announced) ok(gpumem_record_stream(block.ptr, other));
    order_after(other, streams_[block.lane]);
    verify(block, other);
    if (!is_announced) ok(gpumem_record_use(block.ptr, other));
    free_last();
  }

  void resize(Held& block) {
    Stream const own = streams_[block.lane];
    const size_t bytes = pick_size(block.kind);
    if (!found_room(gpumem_realloc(&block.ptr, bytes, own))) return;
    platform().expect(block.ptr, block.byte, std::min(block.edge(), bytes),
                      alarms_[block.kind][block.writer == stamping ? resizing : block.writer], own);
    block.bytes = bytes;
    stamp(block, false);
  }

  // Rewrites the block through one of gpumem's paths, and reads it back through another.
  void copy(Held& block) {
    Stream const own = streams_[block.lane];
    block.byte = static_cast<int>(pick(256));
    if (block.kind == GPUMEM_KIND_PINNED || block.bytes > MiB) {
      block.writer = filling;
      for (char* edge : {at(block.ptr, 0), block.last_edge()})
        ok(gpumem_memset_async(edge, block.byte, block.edge(), own));
      return;
    }
    const Bytes sent(block.bytes, static_cast<unsigned char>(block.byte));
    const size_t third = block.bytes / 3;
    block.writer = pick(2) ? uploading : batching;
    ok(block.writer == uploading
           ? gpumem_h2d_async(block.ptr, sent.data(), block.bytes, own)
           : queue(cut(block.ptr, sent.data(), block.bytes, 1 + pick(16)), GPUMEM_H2D, own));
    if (pick(4) != 0) return;
    Bytes received(2 * third);
    const gpumem_pitched_copy_t rows{
        sizeof rows, received.data(), 0, 0, block.ptr, third + third / 2, 0, third, 2, 1};
    ok(gpumem_copy_pitched(&rows, GPUMEM_D2H, own));
    if (!std::equal(received.begin(), received.end(), sent.begin()))
      throw std::logic_error("wrong bytes");
  }

  void replace_stream(size_t lane) {
    Stream const successor = platform().create_stream(device_);
    order_after(successor, streams_[lane]);
    platform().destroy_stream(std::exchange(streams_[lane], successor));
    for (Held& block : held_) block.is_on_allocating_stream &= block.lane != lane;
  }

  std::mt19937_64 random_;
  const bool is_cramped_;
  const Alarms& alarms_;
  Estate& estate_;
  int device_ = 0;
  gpumem_event_t event_ = nullptr;
  Stream streams_[kLanes] = {nullptr, nullptr, nullptr, GPUMEM_STREAM_PER_THREAD};
  std::vector<Held> held_;
};

void walk(bool is_cramped) {
  const size_t steps = from_environment("GPUMEM_TEST_WALK_STEPS", is_cramped ? 50'000 : 150'000);
  const uint64_t seed = from_environment("GPUMEM_TEST_WALK_SEED", 1);
  const size_t steps_per_life = std::min<size_t>(2500, steps / kThreads + 1);
  ok(gpumem_set_setting("cache_limit", "64MiB"));
  ok(gpumem_set_setting("pending_limit", "128MiB"));
  ok(gpumem_set_setting("pinned_cache_limit", "64MiB"));
  Alarms alarms;
  for (auto& of_kind : alarms) std::generate_n(of_kind, kWriters, fresh_signals);
  Estate estate;
  const size_t generations = steps / (steps_per_life * kThreads) + 1;
  size_t heap_when_warm = 0;
  for (size_t generation = 0; generation < generations; ++generation) {
    std::atomic<size_t> retired{0};
    std::future<void> lives[kThreads];
    for (size_t i = 0; i < kThreads; ++i) {
      lives[i] = on_thread([&, i] {
        Walker walker((seed << 32) + generation * kThreads + i, is_cramped, alarms, estate);
        for (size_t step = 0; step < steps_per_life; ++step) walker.step();
        walker.retire();
        ++retired;
        // Under that tool CUDA can deadlock if a thread ends while another destroys a stream.
        if (is_under_compute_sanitizer()) eventually([&] { return retired == kThreads; });
      });
    }
    for (auto& life : lives) life.get();
    CAPTURE(seed, generation);
    require_silence(alarms);
    if (generation == generations / 4) heap_when_warm = malloc_bytes();
  }
  for (const Held& block : estate.blocks) ok(gpumem_free_sync(block.ptr));
  platform().wait_for_all();
  require_silence(alarms);
  CHECK(malloc_bytes() <= heap_when_warm + 8 * MiB);
}

}  // namespace

CONTRACT_TEST("a random walk never sees a wrong byte", "[walk]") { walk(false); }

// There are more streams than segments, so most blocks are borrowed from another stream's.
CONTRACT_TEST("a random walk at the memory limit never sees a wrong byte", "[walk]") {
  ok(gpumem_set_setting("memory_limit", "6MiB"));
  walk(true);
  CHECK(stats().peak_reserved_bytes == 6 * MiB);
}
