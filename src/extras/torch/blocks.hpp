// What the adaptors for PyTorch and CuPy share: how a framework's block is allocated.
#pragma once

#include <gpumem/gpumem.h>

namespace gpumem::frameworks {

// In the order of `stream`, and in this thread's region if it has one.
gpumem_status_t allocate(void*& ptr, size_t bytes, int device, gpumem_stream_t stream) noexcept;

}  // namespace gpumem::frameworks

// Sets the region that this thread's tensors and arrays go in, and returns the one before.
extern "C" gpumem_region_t gpumem_torch_exchange_region(gpumem_region_t region);
