#include "workloads/lidar.hpp"

#include "workloads/workloads.hpp"

namespace bench {
namespace {

constexpr size_t kFramesKept = 50;
constexpr uint32_t kFactors = 34;
constexpr uint32_t kPoseWords = 16;
constexpr uint32_t kResultWords = 124;

void read_back(const Buffer& buffer) {
  HostArray host(buffer.contents().words);
  buffer.download(host);
  buffer.verify(host);
}

VoxelMap build_map(const MemoryApi& api, const Buffer& points, size_t voxels,
                   const Stream& stream) {
  VoxelMap map;
  map.info = Buffer(api, 16, stream);
  Buffer coordinates(api, points.contents().words * sizeof(uint32_t), stream);
  Buffer counters(api, 8, stream);
  Buffer first_buckets(api, 128 * KiB, stream);
  for (int i = 0; i < 3; ++i) map.info.upload(fresh_array(16));
  counters.zero();
  first_buckets.zero();
  launch(Relay{{points.contents(), map.info.contents(), first_buckets.contents()},
               {coordinates.rewritten(), counters.rewritten()}},
         stream);
  read_back(counters);

  map.buckets = Buffer(api, 256 * KiB, stream);
  for (Buffer* scratch : {&coordinates, &counters, &first_buckets}) scratch->free();
  constexpr std::array<size_t, 4> kBytesPerVoxel{4, 12, 36, 4};
  Relay accumulate{{}, {map.buckets.rewritten()}};
  for (size_t i = 0; i < map.voxels.size(); ++i) {
    map.voxels[i] = Buffer(api, kBytesPerVoxel[i] * voxels, stream);
    map.voxels[i].zero();
    accumulate.reads[i] = map.voxels[i].contents();
  }
  launch(accumulate, stream);
  stream.wait();
  return map;
}

}  // namespace

void Frame::build_maps(const MemoryApi& api, const Stream& stream) {
  maps[0] = build_map(api, arrays.front(), 8000, stream);
  maps[1] = build_map(api, arrays.front(), 5000, stream);
}

void Frame::free_on(cudaStream_t stream) {
  for (Buffer& array : arrays) array.free_on(stream);
  for (VoxelMap& map : maps) {
    map.info.free_on(stream);
    map.buckets.free_on(stream);
    for (Buffer& array : map.voxels) array.free_on(stream);
  }
}

Lidar::Lidar(const MemoryApi& api, std::function<void(Frame)> retire)
    : api_(api),
      retire_(std::move(retire)),
      poses_(api, sizeof(uint32_t) * kFactors * kPoseWords, main_),
      results_(api, sizeof(uint32_t) * kFactors * kResultWords, main_) {}

double Lidar::step() {
  const size_t points = 9500 + random_() % 1001;
  const std::array<HostArray, 4> scan{fresh_array(12 * points), fresh_array(12 * points),
                                      fresh_array(36 * points), fresh_array(4 * points)};
  return time_ns([&] {
    Frame& frame = recent_.emplace_back(upload_frame(scan));
    frame.build_maps(api_, main_);
    match(frame);
    query(frame);
    if (recent_.size() > kFramesKept) {
      retire_(std::move(recent_.front()));
      recent_.pop_front();
    }
  });
}

Frame Lidar::upload_frame(const std::array<HostArray, 4>& scan) {
  Frame frame;
  frame.arrays.reserve(scan.size());
  for (const HostArray& array : scan) frame.arrays.emplace_back(api_, array, nullptr);
  check(cudaStreamSynchronize(nullptr));
  return frame;
}

// Three iterations of matching against recent frames, by factors that each keep a list of inliers.
void Lidar::match(const Frame& frame) {
  const auto worker = [&](size_t factor) -> const Stream& {
    return workers_[factor % workers_.size()];
  };
  const size_t list_bytes = frame.arrays.back().contents().words * sizeof(uint32_t);
  std::array<Buffer, kFactors> counts;
  std::array<Buffer, kFactors> lists;
  for (size_t i = 0; i < kFactors; ++i) counts[i] = Buffer(api_, 4, worker(i));

  for (int iteration = 0; iteration < 3; ++iteration) {
    poses_.upload(fresh_array(sizeof(uint32_t) * kFactors * kPoseWords));
    main_.wait();
    const Ramp results = results_.rewritten();
    for (uint32_t i = 0; i < kFactors; ++i) {
      const Frame& target = recent_[random_() % recent_.size()];
      lists[i].free();
      lists[i] = Buffer(api_, list_bytes, worker(i));
      launch(Relay{{poses_.contents().part(i * kPoseWords, kPoseWords),
                    frame.arrays[i % frame.arrays.size()].contents(),
                    target.maps[i % 2].buckets.contents()},
                   {lists[i].rewritten(), results.part(i * kResultWords, kResultWords)}},
             worker(i));
    }
    for (const Stream& stream : workers_) stream.wait();
    read_back(results_);
    for (size_t i = 0; i < kFactors; ++i) {
      lists[i] = Buffer(api_, list_bytes * (50 + random_() % 41) / 100, worker(i));
    }
  }
}

void Lidar::query(const Frame& frame) {
  Buffer pose(api_, 64, main_);
  Buffer overlaps(api_, 1024, main_);
  const Buffer scratch(api_, 512, main_);
  Buffer answer(api_, 4, main_);
  pose.upload(fresh_array(64));
  launch(Relay{{pose.contents(), frame.maps[0].info.contents()},
               {overlaps.rewritten(), answer.rewritten()}},
         main_);
  read_back(answer);
}

Figures lidar(Rivals rivals) {
  constexpr size_t kFramesPerTurn = 50;
  const std::vector<MemoryApi> apis = all_apis(rivals);
  std::deque<Lidar> lidars;
  for (const MemoryApi& api : apis) {
    lidars.emplace_back(api, [](Frame frame) { frame.free_on(nullptr); });
  }
  return compare(apis, with_effort({20, 0}), [&](size_t i) {
    lidars[i].step();  // Its caches are still another contender's.
    Samples frames(kFramesPerTurn);
    for (double& frame : frames) frame = lidars[i].step();
    return frames;
  });
}

}  // namespace bench
