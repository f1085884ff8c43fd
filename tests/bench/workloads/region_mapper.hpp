// A mapper that keeps every submap, each in a region of its own, and revisits old ones.
#pragma once

#include "support/region.hpp"
#include "workloads/lidar.hpp"

namespace bench {

class RegionMapper {
 public:
  explicit RegionMapper(const MemoryApi& api);

  // Adds a submap, revisits some, and returns the time taken.
  double step();
  // Has kernels read every word of every submap. Returns the bytes in their blocks.
  size_t read_all();

 private:
  class InRegion;
  struct Submap {
    Region region;
    Frame frame;
    std::array<Buffer, 10> factors;
  };

  const Stream& any_stream() { return streams_[random_() % streams_.size()]; }
  void replace(Buffer& factor, const Stream& stream);
  static void read(const Submap& submap, const Stream& stream);

  const std::shared_ptr<InRegion> allocator_;
  MemoryApi api_;
  std::minstd_rand random_;
  std::array<Stream, 64> streams_;
  std::deque<Submap> submaps_;
};

}  // namespace bench
