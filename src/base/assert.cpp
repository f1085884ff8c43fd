#include "base/assert.hpp"

#include <cstdio>
#include <cstdlib>

namespace gpumem::internal {

void on_broken_invariant(const char* text, const char* file, int line) noexcept {
  std::fprintf(stderr, "gpumem: %s:%d: this does not hold: %s\n", file, line, text);
  std::abort();
}

}  // namespace gpumem::internal
