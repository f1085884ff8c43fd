// A map that is four times as large as the memory it may use. docs/regions.md walks through it.
#include <cstdio>
#include <gpumem/gpumem.hpp>
#include <vector>

namespace {

constexpr int kSubmaps = 32;
constexpr std::size_t kPoints = std::size_t{1} << 19;

struct Submap {
  gpumem::region region;
  gpumem::buffer<float> points;
};

std::vector<float> scan(int place) {
  return std::vector<float>(kPoints, static_cast<float>(place));
}

Submap build(const std::vector<float>& cloud, gpumem::stream_view stream) {
  Submap submap;
  const gpumem::lease lease(submap.region, stream);
  submap.points = gpumem::buffer(cloud, lease);
  return submap;
}

// A real mapper would launch its kernels on `stream` here.
bool matches(const Submap& submap, const std::vector<float>& cloud, gpumem::stream_view stream) {
  const gpumem::lease lease(submap.region, stream, gpumem::lease_access::read_only);
  return submap.points.to_vector(stream) == cloud;
}

}  // namespace

int main() try {
  gpumem::check(gpumem::api().gpumem_set_limit(0, kSubmaps / 4 * kPoints * sizeof(float)));
  const gpumem::stream stream;
  std::vector<Submap> map;
  map.reserve(kSubmaps);
  for (int place = 0; place < kSubmaps; ++place) map.push_back(build(scan(place), stream));

  for (int place = 0; place < kSubmaps; ++place) {
    const auto here = static_cast<std::size_t>(place);
    map[(here + 1) % map.size()].region.prefetch();
    if (!matches(map[here], scan(place), stream)) return 1;
  }
  const gpumem_stats_t figures = gpumem::stats();
  std::printf("%zu MiB on the device, %zu MiB on the host\n", figures.region_bytes >> 20,
              figures.evicted_bytes >> 20);
  return figures.evicted_bytes == 3 * figures.region_bytes ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
