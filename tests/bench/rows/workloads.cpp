// The targets of the five workloads, against the better of blocking CUDA and keep-all.
#include "workloads/workloads.hpp"

#include "harness/units.hpp"
#include "rows/rows.hpp"

namespace bench {
namespace {

constexpr double kNoSlower = 0.97;

Figures at_p99(Figures figures) {
  for (Figure& figure : figures) figure = {figure.contender, figure.p99};
  return figures;
}

void add_mapping_rows(Rows& rows) {
  const auto whole = shared([] { return mapping(0); });
  rows.push_back(
      {"mapping/lidar-median", speed_up(kNoSlower), [=] { return whole().lidar_frame; }});
  rows.push_back({"mapping/lidar-p99", speed_up(2), [=] { return at_p99(whole().lidar_frame); }});
  rows.push_back({"mapping/submap", speed_up(kNoSlower), [=] { return whole().submap; }});
  const auto memory = [=]() -> Figures {
    const auto reserved = static_cast<double>(whole().peak_reserved_bytes);
    const double live = reserved / whole().submap.front().reserved_per_live.value();
    return {{"peak reserved", reserved}, {"peak live", live}};
  };
  rows.push_back({"mapping/memory", ceiling(1.25), memory, Unit::kBytes});
}

void add_limited_mapping_rows(Rows& rows) {
  constexpr size_t kLimit = 4 * GiB;
  const auto limited = shared([] { return mapping(kLimit); });
  rows.push_back(
      {"mapping-4GiB/lidar-median", speed_up(kNoSlower), [=] { return limited().lidar_frame; }});
  rows.push_back({"mapping-4GiB/lidar-p99", speed_up(kNoSlower),
                  [=] { return at_p99(limited().lidar_frame); }});
  rows.push_back({"mapping-4GiB/submap", speed_up(kNoSlower), [=] { return limited().submap; }});
  const auto memory = [=]() -> Figures {
    return {{"peak reserved", limited().peak_reserved_bytes}, {"limit", size_t{kLimit}}};
  };
  rows.push_back({"mapping-4GiB/memory", ceiling(1), memory, Unit::kBytes});
}

}  // namespace

void add_workload_rows(Rows& rows) {
  const auto frames = shared(lidar);
  rows.push_back({"lidar/median", speed_up(1.3), frames});
  rows.push_back({"lidar/p99", speed_up(1.3), [=] { return at_p99(frames()); }});

  const size_t first_mapping_row = rows.size();
  add_mapping_rows(rows);
  add_limited_mapping_rows(rows);
  for (size_t i = first_mapping_row; i < rows.size(); ++i) rows[i].slow = true;

  for (size_t points : {169U, 10'201U, 90'601U, 1'001'000U}) {
    rows.push_back({"optics/" + std::to_string(points),
                    speed_up(points > 1'000'000 ? 3 : kNoSlower), [=] { return optics(points); }});
  }
  for (int power : {10, 16, 20, 24, 26}) {
    const size_t threads = size_t{1} << power;
    rows.push_back({"solver/" + size_name(84 * threads), speed_up(power >= 20 ? 3 : kNoSlower),
                    [=] { return solver(threads); }});
  }
  rows.push_back({"rays/launch", speed_up(kNoSlower), ray_launches});
  rows.push_back({"rays/frame", speed_up(kNoSlower), ray_frames});
}

}  // namespace bench
