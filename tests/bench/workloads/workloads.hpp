// Five programs' use of GPU memory, end to end. Each figure is a median with its 99th percentile.
#pragma once

#include "harness/row.hpp"

namespace bench {

struct MemoryApi;

// Whom gpumem takes turns with. The earlier release has a contest of its own, as CUDA's allocators
// would take nine tenths of the time.
enum class Rivals { kCuda, kEarlierRelease };

// Lidar odometry; the time of a frame.
Figures lidar(Rivals rivals);

struct MappingFigures {
  Figures lidar_frame;
  Figures submap;
  size_t peak_reserved_bytes;  // gpumem's.
};

// Lidar beside three other threads, on many streams. Old submaps are evicted at a nonzero limit.
MappingFigures mapping(Rivals rivals, size_t limit_bytes);
constexpr size_t kMappingStreams = 78;

struct KeptMap {
  Figure lidar_frame;
  Figure submap;
  size_t map_bytes;
  size_t peak_reserved_bytes;
};

// The same lidar, beside a mapper that keeps every submap in a region. Zero is no limit.
KeptMap map_in_regions(size_t limit_bytes);

// The program of mapping() for one contender and untimed. It ends early once `has_time` returns
// false.
void map_alone(const MemoryApi& api, const std::function<bool()>& has_time);

// Physical optics on `points` points; the time of a call.
Figures optics(Rivals rivals, size_t points);

// An equation solver with `threads` GPU threads; the time of a run.
Figures solver(Rivals rivals, size_t threads);

// A ray tracer; the time of a launch with its parameter block, and of a frame.
Figures ray_launches(Rivals rivals);
Figures ray_frames(Rivals rivals);

}  // namespace bench
