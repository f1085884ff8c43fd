// What the kernels and the code that launches them agree on.
#pragma once

#include "driver/piece.hpp"

namespace gpumem::internal {

constexpr unsigned kBlockThreads = 256;
constexpr unsigned kWarpThreads = 32;
// Loads in flight per thread. Reads over PCIe are bound by latency.
constexpr unsigned kUnroll = 4;

}  // namespace gpumem::internal
