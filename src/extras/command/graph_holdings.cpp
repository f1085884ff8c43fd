#include "extras/command/graph_holdings.hpp"

#include <algorithm>

#include "gpumem/gpumem.h"

namespace gpumem::command {

void GraphHoldings::on_allocation(const Event& event) {
  const bool is_captured = event.stream & trace::kInCapture;
  const bool is_plain =
      !event.extra && !(event.flags & (GPUMEM_REQUEST_SYNC | GPUMEM_REQUEST_SHAREABLE));
  blocks_[event.address] = {event.bytes, is_captured ? event.stream : 0, is_plain};
  if (!is_captured) return;
  Branch& branch = branches_.try_emplace(event.stream, Branch{event.device}).first->second;
  const uint64_t reused = is_plain ? std::min(branch.reusable, event.bytes) : 0;
  branch.reusable -= reused;
  totals_[branch.device] -= reused;
}

void GraphHoldings::hold(const Block& block) {
  const auto branch = branches_.find(block.branch);
  if (branch == branches_.end()) return;
  (block.is_reusable ? branch->second.reusable : branch->second.others) += block.bytes;
  totals_[branch->second.device] += block.bytes;
}

void GraphHoldings::see(const Event& event) {
  if (event.type == Type::graph_gone) {
    if (const auto gone = branches_.extract(event.stream))
      totals_[gone.mapped().device] -= gone.mapped().reusable + gone.mapped().others;
  }
  if (event.type > Type::use || event.kind != GPUMEM_KIND_DEVICE) return;
  if (event.type == Type::allocate) return on_allocation(event);
  const auto found = blocks_.find(event.address);
  if (found == blocks_.end()) return;
  Block& block = found->second;
  if (event.type == Type::resize) block.bytes = event.bytes;
  if (event.stream & trace::kInCapture && event.stream != block.branch) {
    branches_.try_emplace(event.stream, Branch{event.device});
    block = {block.bytes, event.stream, false};
  }
  if (event.type != Type::free) return;
  hold(block);
  blocks_.erase(found);
}

}  // namespace gpumem::command
