// Contenders that need so much memory that they are made, measured and destroyed one at a time.
#pragma once

#include "harness/row.hpp"
#include "peers/allocators.hpp"

namespace bench {

struct Entrant {
  std::string name;
  std::function<std::unique_ptr<Allocator>()> make;  // Gives null for an absent peer.
  const Library* library = nullptr;                  // Null for a peer.
};

using Entrants = std::vector<Entrant>;

// One for each of libraries().
Entrants gpumem_entrants(Calls calls = Calls::kPlain, size_t limit_bytes = 0);
Entrant keep_all_entrant(size_t limit_bytes = 0);
Entrant module_entrant(const char* name, const char* module, const char* variant, size_t bytes);

// Each entrant's figure, which `measure` fills in, after start_afresh(). An error of the first
// entrant is thrown on. Any other is left without a value, with the error as its remark.
using Measure = std::function<void(const Entrant&, std::unique_ptr<Allocator>, Figure&)>;
Figures one_at_a_time(const Entrants& entrants, const Measure& measure);

}  // namespace bench
