// How much freed device memory the graphs of a trace hold, as the trace goes on.
#pragma once

#include <unordered_map>

#include "extras/command/reader.hpp"

namespace gpumem::command {

// It knows no addresses, so it leaves out the holes that a branch could not fill.
class GraphHoldings {
 public:
  void see(const Event& event);
  uint64_t bytes_on(uint16_t device) { return totals_[device]; }

 private:
  struct Branch {
    uint16_t device = 0;
    uint64_t reusable = 0;  // by the branch's own later allocations
    uint64_t others = 0;
  };
  struct Block {
    uint64_t bytes;
    uint64_t branch;
    bool is_reusable;
  };

  void on_allocation(const Event& event);
  void hold(const Block& block);

  std::unordered_map<uint64_t, Branch> branches_;
  std::unordered_map<uint64_t, Block> blocks_;
  std::unordered_map<uint16_t, uint64_t> totals_;
};

}  // namespace gpumem::command
