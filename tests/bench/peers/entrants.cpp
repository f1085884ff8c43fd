#include "peers/entrants.hpp"

#include "support/device.hpp"

namespace bench {

Entrants gpumem_entrants(Calls calls, size_t limit_bytes) {
  Entrants entrants;
  for (const Library& library : libraries()) {
    const auto make = [=, &library] {
      return make_gpumem_allocator(library, calls, {limit_bytes});
    };
    entrants.push_back({library.name, make, &library});
  }
  return entrants;
}

Entrant keep_all_entrant(size_t limit_bytes) {
  return {kKeepAll, [=] { return make_keep_all_allocator({limit_bytes}); }};
}

Entrant module_entrant(const char* name, const char* module, const char* variant, size_t bytes) {
  return {name, [=] { return load_allocator(module, variant, bytes); }};
}

Figures one_at_a_time(const Entrants& entrants, const Measure& measure) {
  constexpr size_t kLongestRemark = 100;  // PyTorch's errors run to a paragraph.
  Figures figures;
  for (const Entrant& entrant : entrants) {
    start_afresh();
    Figure& figure = figures.emplace_back(Figure{entrant.name, std::nullopt});
    try {
      if (auto allocator = entrant.make()) measure(entrant, std::move(allocator), figure);
    } catch (const std::exception& error) {
      if (figures.size() == 1) throw;
      const std::string text = error.what();
      figure = {entrant.name, std::nullopt};
      figure.remark = text.substr(0, std::min(text.find('\n'), kLongestRemark));
      cudaGetLastError();  // Or the check of the next launch would find it.
    }
  }
  return figures;
}

}  // namespace bench
