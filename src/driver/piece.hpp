// One of many copies. Kernels read lists of these.
#pragma once

#include "base/bytes.hpp"

namespace gpumem::internal {

struct Piece {
  Address dst;
  Address src;
  size_t bytes;
};

}  // namespace gpumem::internal
