// A seeded walk over the API. Every block carries a byte, and is read just before it is freed, by
// work that is still queued then: any early reuse changes what that work sees.
// GPUMEM_TEST_WALK_STEPS and GPUMEM_TEST_WALK_SEED lengthen and vary it.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>
#include <optional>
#include <random>

#include "../../src/base/shared_mutex.hpp"
#include "support/helpers.hpp"
#include "support/oracle.hpp"

using namespace test;

namespace {

constexpr size_t kThreads = 3;
constexpr size_t kBlocksPerThread = 60;
// Only a block's ends carry its byte, so that large blocks cost no more than small ones.
constexpr size_t kEdge = 256;

// Mismatches are told apart by the block's kind and by what wrote it last.
enum Writer { stamping, filling, uploading, batching, resizing, replaying, kWriters };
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
  size_t stream;  // all its work is ordered on this stream of its holder's
  bool is_on_allocating_stream;
  bool is_growable;
  Writer writer = stamping;
  size_t alignment = 0;
  size_t most_bytes = bytes;  // a growable block may keep pages up to here
};

// What the threads share.
struct World {
  explicit World(size_t its_limit) : limit(its_limit) {
    for (auto& of_kind : alarms) std::generate_n(of_kind, kWriters, fresh_signals);
  }

  const size_t limit;  // zero for none
  Alarms alarms;
  // Each step shares it. A thread takes it alone to judge a refusal, with no call half done.
  gpumem::internal::SharedMutex stepping;
  // Each capture shares it, and a wait for the device, which would end them, takes it alone.
  gpumem::internal::SharedMutex capturing;
  Oracle oracles[2] = {Oracle(limit), Oracle(limit)};
  std::atomic<size_t> judged_refusals{0};

  // Blocks that a thread left for its successors, with no work outstanding.
  std::mutex estate_mutex;
  std::vector<Held> estate;
};

class Walker {
 public:
  Walker(uint64_t seed, World& world) : random_(seed), world_(world) {
    device_ = static_cast<int>(pick(static_cast<size_t>(std::min(device_count(), 2))));
    ok(gpumem_set_device(device_));
    ok(gpumem_event_create(&event_, GPUMEM_EVENT_NO_TIMING));
    for (size_t i = 0; i < kCreated; ++i) streams_[i] = platform().create_stream(device_);
    const std::lock_guard lock(world_.estate_mutex);
    const auto is_elsewhere = [&](const Held& block) { return info(block.ptr).device != device_; };
    const auto mine = std::partition(world_.estate.begin(), world_.estate.end(), is_elsewhere);
    held_.assign(mine, world_.estate.end());
    world_.estate.erase(mine, world_.estate.end());
  }

  void step() {
    {
      const std::shared_lock stepping(world_.stepping);
      act();
    }
    if (const std::optional<Refusal> refusal = std::exchange(refusal_, std::nullopt))
      judge(*refusal);
  }

  void retire() {
    const std::shared_lock stepping(world_.stepping);
    while (held_.size() > kBlocksPerThread / 4) free_last();
    graphs_.clear();
    for (Held& block : held_) {
      platform().wait(streams_[block.stream]);
      block.is_on_allocating_stream = false;
    }
    for (size_t i = 0; i < kCreated; ++i) platform().destroy_stream(streams_[i]);
    ok(gpumem_event_destroy(event_));
    const std::lock_guard lock(world_.estate_mutex);
    world_.estate.insert(world_.estate.end(), held_.begin(), held_.end());
  }

 private:
  static constexpr size_t kCreated = 2;
  static constexpr size_t kStreams = 4;

  struct Refusal {
    size_t bytes;
    size_t alignment;
    bool is_growable;
    Oracle::Time start;
    std::string message = "";
  };

  void act() {
    const size_t roll = pick(1000);
    if (held_.empty() || (roll < 400 && held_.size() < kBlocksPerThread)) return add_block();
    std::swap(held_[pick(held_.size())], held_.back());
    Held& block = held_.back();
    if (roll < 775) return free_last();
    // The oracle cannot know just when a graph lets go of its memory.
    if (roll < 780) return world_.limit ? free_last() : use_a_graph(pick(kCreated));
    if (roll < 840) return use_elsewhere(block);
    if (roll < 890) return resize(block);
    if (roll < 950) return copy(block);
    if (roll < 960) return platform().dawdle(static_cast<int>(pick(300)), streams_[block.stream]);
    if (roll < 975) return platform().wait(streams_[block.stream]);
    if (roll < 990) return ok(gpumem_stream_synchronize(streams_[block.stream]));
    if (roll < 997) return replace_stream(pick(kCreated));
    inspect(block.kind);
  }

  void inspect(gpumem_kind_t kind) {
    const gpumem_stats_t figures = stats(kind, device_);
    if (figures.live_bytes + figures.cached_bytes != figures.reserved_bytes ||
        figures.pending_bytes + figures.idle_bytes > figures.cached_bytes) {
      throw std::logic_error("the figures do not add up");
    }
    const size_t roll = pick(20);
    if (roll > 4) return;
    const std::lock_guard alone(world_.capturing);
    roll == 0 ? ok(gpumem_trim(device_, pick(8 * MiB))) : platform().validate(device_);
  }

  Oracle& oracle() const { return world_.oracles[device_]; }
  void note_held(const Held& block) const {
    if (world_.limit && block.kind == GPUMEM_KIND_DEVICE)
      oracle().add(block.ptr, block.is_growable ? block.most_bytes : block.bytes,
                   block.is_growable);
  }
  void note_gone(const Held& block) const {
    if (world_.limit && block.kind == GPUMEM_KIND_DEVICE) oracle().remove(block.ptr);
  }

  void judge(const Refusal& refusal) {
    const std::lock_guard alone(world_.stepping);
    if (oracle().would_fit(refusal.bytes, refusal.alignment, refusal.is_growable, refusal.start))
      throw std::logic_error("it would have fitted: " + refusal.message);
    ++world_.judged_refusals;
  }

  size_t pick(size_t choices) { return random_() % choices; }
  size_t pick_size(gpumem_kind_t kind) {
    // Under a roomy limit, blocks of several pages make the holes that pages have to move for.
    if (kind == GPUMEM_KIND_DEVICE && world_.limit > 32 * MiB && pick(8) == 0)
      return 1 + pick(12 * MiB);
    const double top = kind == GPUMEM_KIND_DEVICE && pick(50) == 0 ? 26 : 19;
    return static_cast<size_t>(std::exp2(std::uniform_real_distribution<double>(0, top)(random_)));
  }

  bool found_room(gpumem_status_t status, const Held& block, Refusal if_refused) {
    if (status != GPUMEM_ERROR_OUT_OF_MEMORY || !world_.limit || block.kind != GPUMEM_KIND_DEVICE) {
      ok(status);
      return true;
    }
    if_refused.message = gpumem_last_error();
    refusal_ = std::move(if_refused);
    return false;
  }

  void stamp(Held& block, bool is_idle) {
    block.writer = stamping;
    block.byte = static_cast<int>(pick(256));
    for (char* edge : {at(block.ptr, 0), block.last_edge()}) {
      if (is_idle && block.kind != GPUMEM_KIND_DEVICE) {
        std::memset(edge, block.byte, block.edge());
      } else {
        platform().write(edge, block.byte, block.edge(), streams_[block.stream]);
      }
    }
  }

  void verify(const Held& block, Stream stream) {
    platform().expect(pick(2) ? block.ptr : block.last_edge(), block.byte, block.edge(),
                      world_.alarms[block.kind][block.writer], stream);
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
    Held block{nullptr, pick_size(kind), kind, 0, pick(kStreams), true, roll == 0 && pick(10) == 0};
    gpumem_request_t wanted =
        request(block.bytes, streams_[block.stream], kind, pick(10) == 0 ? GPUMEM_REQUEST_SYNC : 0);
    wanted.alignment = pick(10) == 0 ? size_t{1} << pick(16) : 0;
    wanted.max_bytes = block.is_growable ? 64 * MiB : 0;
    const bool is_plain = roll >= 10 && roll < 60;
    block.alignment = is_plain ? 0 : wanted.alignment;
    const Refusal if_refused{block.bytes, block.alignment, block.is_growable, oracle().now()};
    if (!found_room(is_plain ? gpumem_malloc(&block.ptr, block.bytes, wanted.stream)
                             : gpumem_malloc_ex(&block.ptr, &wanted),
                    block, if_refused)) {
      return;
    }
    note_held(block);
    stamp(block, true);
    held_.push_back(block);
  }

  void free_last() {
    const Held block = held_.back();
    held_.pop_back();
    Stream const own = streams_[block.stream];
    verify(block, own);
    const size_t roll = pick(1000);
    if (roll == 0) {
      const std::lock_guard alone(world_.capturing);
      ok(gpumem_free_sync(block.ptr));
    } else if (roll < 500) {
      ok(gpumem_free(block.ptr, own));
    } else {
      if (!block.is_on_allocating_stream) ok(gpumem_record_use(block.ptr, own));
      ok(roll < 800 ? gpumem_free_deferred(block.ptr)
                    : gpumem_free(block.ptr, streams_[pick(kStreams)]));
    }
    note_gone(block);
  }

  // A graph writes to its temporaries at every replay, which spoils any block that was given its
  // bytes. The lists are by stream, because two replays of one graph must not overlap.
  void use_a_graph(size_t index) {
    Stream const own = streams_[index];
    std::vector<Graph::Executable>& graphs = graphs_[index];
    if (!graphs.empty()) graphs[pick(graphs.size())](own);
    if (graphs.size() == 3) graphs.erase(graphs.begin());
    if (pick(2)) return;

    const std::shared_lock capturing(world_.capturing);
    platform().begin_capture(own, /*is_relaxed=*/true);
    Stream const side = platform().create_stream(device_);
    platform().order_in_capture(side, own);
    for (size_t left = 1 + pick(4); left > 0; --left) capture_a_temporary(pick(2) ? own : side);
    platform().order_in_capture(own, side);
    const std::unique_ptr<Graph> graph = platform().end_capture(own);
    platform().destroy_stream(side);
    if (!graph) throw std::logic_error("a capture was lost");
    graphs.push_back(graph->instantiate());
  }

  void capture_a_temporary(Stream branch) {
    const size_t bytes = pick_size(GPUMEM_KIND_DEVICE);
    const int byte = static_cast<int>(pick(256));
    const Held scratch{
        allocate(bytes, branch), bytes, GPUMEM_KIND_DEVICE, byte, 0, true, false, replaying};
    for (char* edge : {at(scratch.ptr, 0), scratch.last_edge()})
      platform().write(edge, byte, scratch.edge(), branch);
    verify(scratch, branch);
    ok(pick(2) ? gpumem_free(scratch.ptr, branch) : gpumem_free_deferred(scratch.ptr));
  }

  // The block's last use is on another stream, which nothing but the record orders.
  void use_elsewhere(Held& block) {
    Stream const other = streams_[pick(kStreams)];
    const bool is_announced = pick(4) == 0;
    if (is_announced) ok(gpumem_record_stream(block.ptr, other));
    order_after(other, streams_[block.stream]);
    verify(block, other);
    if (!is_announced) ok(gpumem_record_use(block.ptr, other));
    free_last();
  }

  void resize(Held& block) {
    Stream const own = streams_[block.stream];
    const size_t bytes = pick_size(block.kind);
    const Held before = block;
    const Refusal if_refused{bytes, block.alignment, block.is_growable, oracle().now()};
    if (!found_room(gpumem_realloc(&block.ptr, bytes, own), block, if_refused)) return;
    platform().expect(block.ptr, block.byte, std::min(block.edge(), bytes),
                      world_.alarms[block.kind][block.writer == stamping ? resizing : block.writer],
                      own);
    block.bytes = bytes;
    block.most_bytes = std::max(block.most_bytes, bytes);
    note_held(block);
    note_gone(before);
    stamp(block, false);
  }

  // Rewrites the block through one of gpumem's paths, and reads it back through another.
  void copy(Held& block) {
    Stream const own = streams_[block.stream];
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

  void replace_stream(size_t index) {
    Stream const successor = platform().create_stream(device_);
    order_after(successor, streams_[index]);
    platform().destroy_stream(std::exchange(streams_[index], successor));
    for (Held& block : held_) block.is_on_allocating_stream &= block.stream != index;
  }

  std::mt19937_64 random_;
  World& world_;
  std::optional<Refusal> refusal_;
  std::map<size_t, std::vector<Graph::Executable>> graphs_;
  int device_ = 0;
  gpumem_event_t event_ = nullptr;
  Stream streams_[kStreams] = {nullptr, nullptr, nullptr, GPUMEM_STREAM_PER_THREAD};
  std::vector<Held> held_;
};

// Returns how many refusals the oracle has upheld.
size_t walk(size_t limit) {
  const size_t steps = from_environment("GPUMEM_TEST_WALK_STEPS", limit ? 40'000 : 150'000);
  const uint64_t seed = from_environment("GPUMEM_TEST_WALK_SEED", 1);
  const size_t steps_per_life = std::min<size_t>(2500, steps / kThreads + 1);
  ok(gpumem_set_setting("cache_limit", "64MiB"));
  if (limit) ok(gpumem_set_setting("memory_limit", std::to_string(limit).c_str()));
  ok(gpumem_set_setting("pinned_cache_limit", "64MiB"));
  World world(limit);
  const size_t generations = steps / (steps_per_life * kThreads) + 1;
  size_t heap_when_warm = 0;
  for (size_t generation = 0; generation < generations; ++generation) {
    std::atomic<size_t> retired{0};
    std::future<void> lives[kThreads];
    for (size_t i = 0; i < kThreads; ++i) {
      lives[i] = on_thread([&, i] {
        Walker walker((seed << 32) + generation * kThreads + i, world);
        for (size_t step = 0; step < steps_per_life; ++step) walker.step();
        walker.retire();
        ++retired;
        // Under that tool CUDA can deadlock if a thread ends while another destroys a stream.
        if (is_under_compute_sanitizer()) eventually([&] { return retired == kThreads; });
      });
    }
    for (auto& life : lives) life.get();
    for (Oracle& oracle : world.oracles) oracle.forget_the_past();
    CAPTURE(seed, generation);
    require_silence(world.alarms);
    if (generation == generations / 4) heap_when_warm = malloc_bytes();
  }
  for (const Held& block : world.estate) ok(gpumem_free_sync(block.ptr));
  platform().wait_for_all();
  require_silence(world.alarms);
  CHECK(malloc_bytes() <= heap_when_warm + 8 * MiB);
  return world.judged_refusals;
}

}  // namespace

CONTRACT_TEST("a random walk never sees a wrong byte", "[walk]") { walk(0); }

// Under the first limit there are more streams than pages. Under the second, pages keep moving.
CONTRACT_TEST("a random walk at the memory limit sees no wrong byte and no false refusal",
              "[walk]") {
  const size_t limit = GENERATE(6 * MiB, 40 * MiB);
  CHECK(walk(limit) > 0);
  CHECK(stats().peak_reserved_bytes == limit);
}
