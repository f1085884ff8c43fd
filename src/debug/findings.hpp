// What debug mode has found. A finding is noted under the debugger's lock, and shown outside it.
#pragma once

#include <mutex>
#include <optional>

#include "debug/origin.hpp"

namespace gpumem::internal {

class Findings {
 public:
  void add(std::string fault, const Origin& origin);

  // For these two, hold no lock: see Origin::stack_lines().
  void print_new() noexcept;
  // Fails with the first finding since the last call, if there is one.
  void report();

 private:
  struct Finding {
    std::string text() const {
      return fault + " of " + origin.summary() + '\n' + origin.stack_lines();
    }

    std::string fault;
    Origin origin;
  };

  std::mutex mutex_;
  std::vector<Finding> unprinted_;
  std::optional<Finding> first_;
  size_t count_ = 0;
};

}  // namespace gpumem::internal
