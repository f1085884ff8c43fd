// The targets of the five workloads, against the better of blocking CUDA and keep-all, and
// against the earlier release.
#include "workloads/workloads.hpp"

#include <array>
#include <cmath>

#include "harness/units.hpp"
#include "rows/rows.hpp"

namespace bench {
namespace {

constexpr double kNoSlower = 0.97;
constexpr size_t kLimit = 4 * GiB;
constexpr std::array<size_t, 4> kOpticsPoints{169, 10'201, 90'601, 1'001'000};
constexpr std::array<size_t, 5> kSolverThreads{1U << 10, 1U << 16, 1U << 20, 1U << 24, 1U << 26};

std::string optics_name(size_t points) { return "optics/" + std::to_string(points); }
std::string solver_name(size_t threads) { return "solver/" + size_name(84 * threads); }

Figures at_p99(Figures figures) {
  for (Figure& figure : figures) figure = {figure.contender, figure.p99};
  return figures;
}

void add_mapping_rows(Rows& rows) {
  const auto whole = shared([] { return mapping(Rivals::kCuda, 0); });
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
  const auto limited = shared([] { return mapping(Rivals::kCuda, kLimit); });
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

void add_kept_map_rows(Rows& rows) {
  const auto runs = shared([] { return std::array{map_in_regions(kLimit), map_in_regions(0)}; });
  const auto both = [=](Figure KeptMap::*part) {
    Figures figures{runs()[0].*part, runs()[1].*part};
    figures.back().contender = "without a limit";
    return figures;
  };
  rows.push_back(
      {"mapping-regions/lidar-median", ceiling(1.5), [=] { return both(&KeptMap::lidar_frame); }});
  rows.push_back({"mapping-regions/lidar-p99", ceiling(1.5),
                  [=] { return at_p99(both(&KeptMap::lidar_frame)); }});
  const auto memory = [=]() -> Figures {
    const std::array<KeptMap, 2> maps = runs();
    const KeptMap& limited = maps.front();
    Figure reserved{"peak reserved", limited.peak_reserved_bytes};
    reserved.remark = "for " + std::to_string(limited.map_bytes / MiB) + " MiB of submaps, at " +
                      std::to_string(std::lround(*limited.submap.value / 1000)) + " us each (" +
                      std::to_string(std::lround(*maps.back().submap.value / 1000)) +
                      " without a limit)";
    return {reserved, {"limit", size_t{kLimit}}};
  };
  rows.push_back({"mapping-regions/memory", ceiling(1), memory, Unit::kBytes});
}

}  // namespace

void add_workload_rows(Rows& rows) {
  const auto frames = shared([] { return lidar(Rivals::kCuda); });
  rows.push_back({"lidar/median", speed_up(1.3), frames});
  rows.push_back({"lidar/p99", speed_up(1.3), [=] { return at_p99(frames()); }});

  const size_t first_mapping_row = rows.size();
  add_mapping_rows(rows);
  add_limited_mapping_rows(rows);
  add_kept_map_rows(rows);
  for (size_t i = first_mapping_row; i < rows.size(); ++i) rows[i].slow = true;

  for (size_t points : kOpticsPoints) {
    rows.push_back({optics_name(points), speed_up(points > 1'000'000 ? 3 : kNoSlower),
                    [=] { return optics(Rivals::kCuda, points); }});
  }
  for (size_t threads : kSolverThreads) {
    rows.push_back({solver_name(threads), speed_up(threads >= 1U << 20 ? 3 : kNoSlower),
                    [=] { return solver(Rivals::kCuda, threads); }});
  }
  rows.push_back({"rays/launch", speed_up(kNoSlower), [] { return ray_launches(Rivals::kCuda); }});
  rows.push_back({"rays/frame", speed_up(kNoSlower), [] { return ray_frames(Rivals::kCuda); }});
}

void add_baseline_rows(Rows& rows) {
  static constexpr Rivals kRivals = Rivals::kEarlierRelease;
  const auto add = [&](const std::string& name, std::function<Figures()> measure) {
    rows.push_back({"baseline/" + name, speed_up(kNoSlower, {kEarlier}), std::move(measure)});
  };
  const auto frames = shared([] { return lidar(kRivals); });
  add("lidar/median", frames);
  add("lidar/p99", [=] { return at_p99(frames()); });
  for (size_t limit : {size_t{0}, kLimit}) {
    const std::string name = limit == 0 ? "mapping" : "mapping-" + size_name(limit);
    const auto figures = shared([=] { return mapping(kRivals, limit); });
    add(name + "/lidar-median", [=] { return figures().lidar_frame; });
    add(name + "/lidar-p99", [=] { return at_p99(figures().lidar_frame); });
    add(name + "/submap", [=] { return figures().submap; });
  }
  for (size_t points : kOpticsPoints) {
    add(optics_name(points), [=] { return optics(kRivals, points); });
  }
  for (size_t threads : kSolverThreads) {
    add(solver_name(threads), [=] { return solver(kRivals, threads); });
  }
  add("rays/launch", [] { return ray_launches(kRivals); });
  add("rays/frame", [] { return ray_frames(kRivals); });
}

}  // namespace bench
