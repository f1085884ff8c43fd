// One allocation, as heaps and pools see it.
#pragma once

#include <memory>

#include "placement/block.hpp"
#include "sync/fence.hpp"

namespace gpumem::internal {

// What cudaMalloc gives, and so what textures and other libraries count on.
constexpr size_t kCudaAlignment = 512;

struct Request {
  // `asked` is not zero and is below kAbsurdBytes. Rounding the size to the commonest alignment
  // leaves no slivers between blocks that have it.
  Request(size_t asked, size_t its_alignment)
      : bytes(asked),
        alignment(std::max(its_alignment, kUnit)),
        size(align_up(asked, std::min(alignment, kCudaAlignment))) {}

  void add_fence(const Fence& fence) {
    if (!fences) fences = std::make_unique<FenceSet>();
    fences->add(fence);
  }

  size_t bytes;
  size_t alignment;
  size_t size;
  // They pass to the block. Null for one that follows only its heap's timeline.
  std::unique_ptr<FenceSet> fences;
};

// Where a request would lie in a free span of `zone`. Empty if it does not fit.
inline Span place_in(Span hole, Zone zone, size_t size, size_t alignment) {
  const Address begin = align_up(hole.begin, alignment);
  if (begin + size > hole.end) return {};
  return zone == Zone::whole_chunk ? hole : Span{begin, begin + size};
}

// A whole chunk goes to a request only if that wastes no more than the bound on memory allows.
inline bool is_wasteful(Span place, size_t size) {
  return place.bytes() > size + size / 4 + kHugePage;
}

}  // namespace gpumem::internal
