// Every setting, from the environment or from gpumem_set_setting.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/amount.hpp"

namespace gpumem::internal {

// In the order of the table in settings.cpp.
enum class Setting : uint8_t {
  backend,
  segment_source,
  memory_limit,
  cache_limit,
  pending_limit,
  pinned_limit,
  pinned_cache_limit,
  copy_threads,
  host_devices,
  host_device_memory,
  debug,
  debug_quarantine,
  trace,
  graph_reuse,
  copy_spin_us,
  debug_exit_code,
  count
};

enum class Backend : uint8_t { cuda, host, automatic };
enum class SegmentSource : uint8_t { mapped, cuda_malloc, automatic };

// Reads are lock-free. The caller serialises everything else.
class Settings {
 public:
  Settings();

  template <class T>
  T get(Setting setting) const {
    return static_cast<T>(words_[static_cast<size_t>(setting)].load(std::memory_order_relaxed));
  }

  // Whether a call or a variable has given it, rather than left it at its default.
  bool is_chosen(Setting setting) const { return is_chosen_[static_cast<size_t>(setting)]; }

  void set(std::string_view name, const char* value);
  std::string text_of(std::string_view name) const;
  static const char* name_at(size_t index);

  static Setting named(std::string_view name);

  // Empty for none.
  const std::string& trace_path() const { return trace_path_; }
  void set_trace_path(std::string path) { trace_path_ = std::move(path); }
  // What trace_path() would be for this value of the setting.
  static std::string parse_path(const char* value);

  // Applies every GPUMEM_* variable that no call has overridden.
  void read_environment(const std::vector<std::string>& environment);
  // From now on, settings that shape the back end refuse to change.
  void freeze() { frozen_ = true; }

 private:
  static constexpr size_t kCount = static_cast<size_t>(Setting::count);

  void follow_debug_mode();

  std::atomic<uint64_t> words_[kCount];
  bool set_by_call_[kCount] = {};
  std::atomic<bool> is_chosen_[kCount] = {};
  std::string trace_path_;
  bool frozen_ = false;
};

}  // namespace gpumem::internal
