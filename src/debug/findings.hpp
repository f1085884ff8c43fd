// What debug mode has found. A finding is noted under the debugger's lock, and shown outside it.
#pragma once

#include <mutex>
#include <optional>

#include "debug/origin.hpp"

namespace gpumem::internal {

class Findings {
 public:
  // `changed` bytes differ from what gpumem put there, the first at `offset` of the block.
  void add_stray_write(trace::Fault fault, const Origin& block, size_t changed, ptrdiff_t offset);
  // The calling thread has tried to free `address`, and was refused for `reason`.
  void add_bad_free(Address address, const char* reason);
  bool has_had_any() const { return has_had_any_; }

  // For these two, hold no lock: see stack_lines().
  void print_new() noexcept;
  // Fails with the first finding since the last call, if there is one.
  void report();

 private:
  struct Finding {
    std::string text() const { return headline + '\n' + stack_lines(heading, stack); }

    std::string headline;
    const char* heading;
    CallStack stack;
  };

  void add(Finding finding, trace::Fault fault, trace::Event event);

  std::atomic<bool> has_had_any_{false};
  std::mutex mutex_;
  std::vector<Finding> unprinted_;
  std::optional<Finding> first_;
  size_t count_ = 0;
};

}  // namespace gpumem::internal
