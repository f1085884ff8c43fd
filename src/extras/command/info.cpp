// gpumem info: the devices, the driver and the settings, or what is wrong.
#include <iomanip>
#include <iostream>
#include <sstream>

#include "extras/command/commands.hpp"
#include "extras/command/summary.hpp"
#include "extras/command/words.hpp"
#include "gpumem/inspect.h"
#include "trace/printable.hpp"

namespace gpumem::command {
namespace {

using std::to_string;

Json describe_device(int device, Json& facts) {
  // Some fallbacks show only in a context. A device that another process has to itself gives none.
  const bool is_usable = gpumem_init(device) == GPUMEM_OK;
  const Json problem = is_usable ? Json() : Json(trace::printable(gpumem_last_error()));
  gpumem_device_properties_t properties{};
  properties.struct_size = sizeof properties;
  check(gpumem_get_device_properties(&properties, device));
  facts["backend"] = properties.backend;
  if (const int driver = properties.driver_version) {
    facts["cuda_driver"] = to_string(driver / 1000) + '.' + to_string(driver % 1000 / 10);
  }
  constexpr const char* kFeatureOfBit[] = {"managed",   "prefetch",           "growable",
                                           "shareable", "concurrent_managed", "integrated"};
  Json features = Json::array();
  Json missing = Json::array();
  for (size_t bit = 0; bit < std::size(kFeatureOfBit); ++bit) {
    const bool has_it = properties.features >> bit & 1;
    // Being integrated is a trait, and nothing to miss.
    if (has_it || 1 << bit != GPUMEM_FEATURE_INTEGRATED)
      (has_it ? features : missing).push_back(kFeatureOfBit[bit]);
  }
  Json fallbacks = Json::array();
  std::istringstream lines(properties.fallbacks);
  for (std::string line; std::getline(lines, line);) fallbacks.push_back(trace::printable(line));
  return {{"device", device},
          {"name", trace::printable(properties.name)},
          {"total_bytes", properties.total_bytes},
          {"compute_capability",
           to_string(properties.compute_major) + '.' + to_string(properties.compute_minor)},
          {"multiprocessors", properties.multiprocessors},
          {"features", features},
          {"missing_features", missing},
          {"fallbacks", fallbacks},
          {"problem", problem}};
}

Json gather() {
  Json facts = {{"version", version_text(gpumem_version())},
                {"backend", nullptr},
                {"cuda_driver", nullptr},
                {"copy_workers", nullptr},
                {"devices", Json::array()},
                {"settings", Json::object()},
                {"problem", nullptr}};
  try {
    for (size_t i = 0; const char* name = gpumem_setting_name(i); ++i) {
      char value[4 * internal::KiB];
      check(gpumem_get_setting(value, sizeof value, name));
      facts["settings"][name] = trace::printable(value);
    }
    // Only now, so that the setting is shown as the user's programs will find it.
    check(gpumem_set_setting("trace", nullptr));
    int count = 0;
    check(gpumem_get_device_count(&count));
    for (int device = 0; device < count; ++device) {
      Json described = describe_device(device, facts);
      facts["devices"].push_back(std::move(described));
    }
    gpumem_stats_t stats{};
    stats.struct_size = sizeof stats;
    check(gpumem_get_stats(&stats, GPUMEM_KIND_DEVICE, 0));
    facts["copy_workers"] = stats.copy_workers;
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    facts["problem"] = trace::printable(message.substr(message.find(' ') + 1));
  }
  return facts;
}

std::string text(const Json& value) { return value; }

void print_list(const char* title, const Json& words) {
  if (words.empty()) return;
  std::cout << "  " << title << ':';
  for (const Json& word : words) std::cout << ' ' << text(word);
  std::cout << '\n';
}

void print(const Json& facts) {
  std::cout << "gpumem " << text(facts["version"]);
  if (!facts["backend"].is_null()) std::cout << ", " << text(facts["backend"]) << " back end";
  if (!facts["cuda_driver"].is_null()) std::cout << ", CUDA driver " << text(facts["cuda_driver"]);
  if (!facts["copy_workers"].is_null())
    std::cout << ", " << counted(facts["copy_workers"], "copy worker");
  std::cout << '\n';
  for (const Json& device : facts["devices"]) {
    std::cout << "\ndevice " << device["device"] << ": " << text(device["name"]) << ", "
              << size_text(device["total_bytes"]) << '\n';
    if (device["multiprocessors"] != 0) {
      std::cout << "  compute capability " << text(device["compute_capability"]) << ", "
                << device["multiprocessors"] << " multiprocessors\n";
    }
    print_list("features", device["features"]);
    print_list("not offered by the device or its driver", device["missing_features"]);
    for (const Json& fallback : device["fallbacks"]) std::cout << "  " << text(fallback) << '\n';
    if (!device["problem"].is_null()) std::cout << "  problem: " << text(device["problem"]) << '\n';
  }
  if (!facts["settings"].empty()) std::cout << "\nsettings\n";
  for (const auto& setting : facts["settings"].items()) {
    std::cout << "  " << std::left << std::setw(20) << setting.key() << text(setting.value())
              << '\n';
  }
  if (!facts["problem"].is_null()) std::cout << "\nproblem: " << text(facts["problem"]) << '\n';
}

}  // namespace

int info(bool json) {
  const Json facts = gather();
  if (json) {
    std::cout << facts.dump(2) << '\n';
  } else {
    print(facts);
  }
  return facts["problem"].is_null() ? 0 : kExitNo;
}

}  // namespace gpumem::command
