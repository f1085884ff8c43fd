// Mapping: one thread runs lidar, a second frees its frames, a third builds a global map out of
// submaps, and a fourth polls memory figures.
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "workloads/lidar.hpp"
#include "workloads/region_mapper.hpp"
#include "workloads/workloads.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr size_t kSubmaps = 2000;
constexpr size_t kSubmapsPerTurn = 100;
// The warm-up is one of the turns, and effort adds none: their number sets the size of the map.
constexpr size_t kRounds = kSubmaps / kSubmapsPerTurn - 1;
constexpr size_t kWholeMapBytes = 12 * GiB;  // 8.8 GiB are live; the rest is for the allocator.

struct Submap {
  Frame frame;
  std::array<Buffer, 10> factors;
};

// The submaps. Any thread that runs out of memory may evict some, so the lock is never held
// across an allocation or a free.
class Atlas {
 public:
  void add(std::shared_ptr<Submap> submap) {
    const std::lock_guard lock(mutex_);
    submaps_.push_back(std::move(submap));
  }

  std::shared_ptr<Submap> pick(size_t random) {
    const std::lock_guard lock(mutex_);
    return submaps_.empty() ? nullptr : submaps_[random % submaps_.size()];
  }

  bool evict_oldest() {
    std::vector<std::shared_ptr<Submap>> evicted;
    const std::lock_guard lock(mutex_);
    for (; evicted.size() < 4 && !submaps_.empty(); submaps_.pop_front()) {
      evicted.push_back(std::move(submaps_.front()));
    }
    return !evicted.empty();
  }

  void clear() { submaps_.clear(); }

 private:
  std::mutex mutex_;
  std::deque<std::shared_ptr<Submap>> submaps_;
};

class Mapper {
 public:
  Mapper(const MemoryApi& api, Atlas& atlas) : api_(api), atlas_(atlas) {
    for (const Stream& stream : streams_) scratch_.emplace_back(api, 512 * KiB, stream);
  }
  ~Mapper() { atlas_.clear(); }  // Its blocks are freed on this mapper's streams.

  // Adds a submap and returns the time taken.
  double step() {
    const std::array<HostArray, 2> cloud{fresh_array(600'000), fresh_array(1'800'000)};
    return time_ns([&] {
      add_submap(cloud);
      for (int i = 0; i < 200; ++i) {
        const std::shared_ptr<Submap> older = atlas_.pick(random_());
        if (older) reallocate(older->factors[random_() % older->factors.size()]);
      }
    });
  }

 private:
  void add_submap(const std::array<HostArray, 2>& cloud) {
    const size_t lane = steps_++ % streams_.size();
    const Stream& stream = streams_[lane];
    auto submap = std::make_shared<Submap>();
    Frame& frame = submap->frame;
    for (const HostArray& array : cloud) frame.arrays.emplace_back(api_, array, stream);
    frame.build_maps(api_, stream);
    for (Buffer& factor : submap->factors) reallocate(factor);
    launch(Relay{{frame.arrays.back().contents()}, {scratch_[lane].rewritten()}}, stream);
    atlas_.add(std::move(submap));
  }

  void reallocate(Buffer& factor) {
    factor.free();
    factor = Buffer(api_, 4 + random_() % 200'000, streams_[random_() % streams_.size()]);
  }

  const MemoryApi& api_;
  Atlas& atlas_;
  std::minstd_rand random_;
  std::array<Stream, 64> streams_;
  std::vector<Buffer> scratch_;
  size_t steps_ = 0;
};

// Takes frames from another thread, reads them a last time and frees them.
class Reaper {
 public:
  void hand_over(Frame frame) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(frame));
  }

  void drain() {
    std::vector<Frame> frames;
    {
      const std::lock_guard lock(mutex_);
      frames.swap(waiting_);
    }
    for (Frame& frame : frames) {
      const Stream& stream = streams_[reaped_++ % streams_.size()];
      launch(Relay{{frame.arrays.front().contents(), frame.maps[0].buckets.contents()}}, stream);
      frame.free_on(stream);
    }
  }

 private:
  std::array<Stream, 9> streams_;
  std::mutex mutex_;
  std::vector<Frame> waiting_;
  size_t reaped_ = 0;
};

// One contender's whole program. Its threads run only during its turns.
template <class AnyMapper>
class Program {
 public:
  template <class... More>
  explicit Program(const MemoryApi& api, More&... more)
      : api_(api),
        lidar_(api, [this](Frame frame) { reaper_.hand_over(std::move(frame)); }),
        mapper_(api, more...) {}

  // Adds a turn's submaps, and returns the times of the lidar frames made meanwhile.
  Samples turn() {
    std::atomic<bool> done{false};
    const auto repeat = [&](auto step) {
      return std::async(std::launch::async, [&done, step] {
        check(cudaSetDevice(0));
        while (!done) step();
      });
    };
    Samples frames;
    std::array<std::future<void>, 3> threads{repeat([&] { frames.push_back(lidar_.step()); }),
                                             repeat([&] {
                                               reaper_.drain();
                                               std::this_thread::sleep_for(1ms);
                                             }),
                                             repeat([&] {
                                               api_.poll_figures();
                                               std::this_thread::sleep_for(10ms);
                                             })};
    try {
      for (size_t i = 0; i < kSubmapsPerTurn; ++i) submap_times_.push_back(mapper_.step());
    } catch (...) {
      done = true;
      throw;
    }
    done = true;
    for (std::future<void>& thread : threads) thread.get();
    reaper_.drain();
    // The first frame pays for a new thread, which the real program starts only once.
    if (frames.size() > 1) frames.erase(frames.begin());
    return frames;
  }

  AnyMapper& mapper() { return mapper_; }
  const Samples& submap_times() const { return submap_times_; }

 private:
  const MemoryApi& api_;
  Lidar lidar_;
  Reaper reaper_;
  AnyMapper mapper_;
  Samples submap_times_;
};

}  // namespace

MappingFigures mapping(Rivals rivals, size_t limit_bytes) {
  std::array<Atlas, 3> atlases;
  const auto limit_of = [&](size_t i) {
    return Limit{limit_bytes, [&atlases, i] { return atlases[i].evict_oldest(); }};
  };
  const std::vector<MemoryApi> apis =
      limit_bytes == 0 ? all_apis(rivals) : all_apis(rivals, limit_of);
  need_device_memory(apis.size() * (limit_bytes == 0 ? kWholeMapBytes : limit_bytes));
  std::deque<Program<Mapper>> programs;
  for (size_t i = 0; i < apis.size(); ++i) programs.emplace_back(apis[i], atlases[i]);

  MappingFigures figures;
  figures.lidar_frame = compare(apis, {kRounds, 0}, [&](size_t i) { return programs[i].turn(); });
  for (size_t i = 0; i < apis.size(); ++i) {
    figures.submap.push_back(summarise(apis[i], programs[i].submap_times()));
  }
  figures.peak_reserved_bytes = device_stats().peak_reserved_bytes;
  return figures;
}

KeptMap map_in_regions(size_t limit_bytes) {
  start_afresh();
  need_device_memory(limit_bytes == 0 ? 2 * kWholeMapBytes : limit_bytes);
  const Library& library = tested_library();
  const MemoryApi api =
      gpumem_api(library, make_gpumem_allocator(library, Calls::kPlain, {limit_bytes, {}}));
  Program<RegionMapper> program(api);
  const Figures frames =
      compare({api}, {kRounds, 0}, [&](size_t /*contender*/) { return program.turn(); });
  const size_t map_bytes = program.mapper().read_all();
  verify_relays();
  return {frames.front(), summarise(api, program.submap_times()), map_bytes,
          device_stats().peak_reserved_bytes};
}

void map_alone(const MemoryApi& api, const std::function<bool()>& has_time) {
  need_device_memory(kWholeMapBytes);
  Atlas atlas;
  Program<Mapper> program(api, atlas);
  for (size_t submaps = 0; submaps < kSubmaps && has_time(); submaps += kSubmapsPerTurn) {
    program.turn();
    verify_relays();
  }
}

}  // namespace bench
