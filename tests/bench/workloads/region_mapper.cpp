#include "workloads/region_mapper.hpp"

namespace bench {

class RegionMapper::InRegion final : public Allocator {
 public:
  void* allocate(size_t bytes, cudaStream_t stream) override {
    return region->allocate(bytes, stream);
  }
  void release(void* ptr, size_t /*bytes*/, cudaStream_t stream) override {
    check(gpumem_free(ptr, stream));
  }

  const Region* region = nullptr;
};

RegionMapper::RegionMapper(const MemoryApi& api)
    : allocator_(std::make_shared<InRegion>()), api_(api) {
  api_.allocator = allocator_;
}

void RegionMapper::replace(Buffer& factor, const Stream& stream) {
  factor.free_on(stream);
  factor = Buffer(api_, 4 + random_() % 200'000, stream);
  launch(Relay{{}, {factor.rewritten()}}, stream);
}

void RegionMapper::read(const Submap& submap, const Stream& stream) {
  std::vector<Ramp> ramps;
  const auto add = [&](const auto& buffers) {
    for (const Buffer& buffer : buffers) ramps.push_back(buffer.contents());
  };
  add(submap.frame.arrays);
  add(submap.factors);
  for (const VoxelMap& map : submap.frame.maps) {
    add(map.voxels);
    ramps.insert(ramps.end(), {map.info.contents(), map.buckets.contents()});
  }
  const Lease lease(submap.region, stream, /*is_read_only=*/true);
  for (size_t first = 0; first < ramps.size(); first += std::size(Relay{}.reads)) {
    Relay relay;
    std::copy_n(&ramps[first], std::min(std::size(relay.reads), ramps.size() - first), relay.reads);
    launch(relay, stream);
  }
}

double RegionMapper::step() {
  constexpr int kRevisits = 4;
  const std::array<HostArray, 2> cloud{fresh_array(600'000), fresh_array(1'800'000)};
  return time_ns([&] {
    {
      const Stream& stream = any_stream();
      Submap& submap = submaps_.emplace_back();
      const Lease lease(submap.region, stream);
      allocator_->region = &submap.region;
      for (const HostArray& array : cloud) submap.frame.arrays.emplace_back(api_, array, stream);
      submap.frame.build_maps(api_, stream);
      for (Buffer& factor : submap.factors) replace(factor, stream);
    }
    for (int visit = 0; visit < kRevisits; ++visit) {
      const Stream& stream = any_stream();
      Submap& older = submaps_[random_() % submaps_.size()];
      read(older, stream);
      if (visit % 2 == 0) continue;
      const Lease lease(older.region, stream);
      allocator_->region = &older.region;
      replace(older.factors[random_() % older.factors.size()], stream);
    }
  });
}

size_t RegionMapper::read_all() {
  size_t bytes = 0;
  for (const Submap& submap : submaps_) {
    read(submap, any_stream());
    gpumem_region_info_t info{};
    info.struct_size = sizeof info;
    check(gpumem_region_get_info(&info, submap.region));
    bytes += info.live_bytes;
  }
  return bytes;
}

}  // namespace bench
