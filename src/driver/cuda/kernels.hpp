// gpumem's two kernels, as loaded into one context, or what does their work where they cannot load.
#pragma once

#include "driver/cuda/cuda_device.hpp"

namespace gpumem::internal {

// Use it with its context current.
class Kernels {
 public:
  // Loads now, because loading at the first launch would wait for every running kernel.
  explicit Kernels(CudaDevice& device);

  void copy_pieces(const PieceList& list, Stream stream) const;
  void fill(Address dst, const Pattern& pattern, size_t bytes, Stream stream) const;

 private:
  CUfunction copy_pieces_ = nullptr;
  CUfunction fill_ = nullptr;
};

}  // namespace gpumem::internal
