// A context's copies and fills.
#include <algorithm>

#include "driver/cuda/cuda_context.hpp"

namespace gpumem::internal {
namespace {

// CUDA_MEMCPY3D and its peer twin share these fields.
template <class Box>
Box describe_box(const Place& dst, const Place& src, const Extent& extent, Direction direction) {
  Box box{};
  box.dstMemoryType = direction == GPUMEM_D2H ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  box.dstHost = pointer_to(dst.address);
  box.dstDevice = dst.address;
  box.dstPitch = dst.pitch;
  box.dstHeight = extent.depth > 1 ? dst.slice_pitch / dst.pitch : extent.height;
  box.srcMemoryType = direction == GPUMEM_H2D ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  box.srcHost = pointer_to(src.address);
  box.srcDevice = src.address;
  box.srcPitch = src.pitch;
  box.srcHeight = extent.depth > 1 ? src.slice_pitch / src.pitch : extent.height;
  box.WidthInBytes = extent.width;
  box.Height = extent.height;
  box.Depth = extent.depth;
  return box;
}

Place moved(Place place, size_t slices, size_t rows) {
  place.address += slices * place.slice_pitch + rows * place.pitch;
  return place;
}

}  // namespace

CUcontext CudaContext::owner_of(const Place& place) {
  return place.owner ? static_cast<CudaContext*>(place.owner)->checked_handle() : handle_;
}

// Other devices stage a pageable source before the call returns.
void CudaContext::finish_reading(const Place& src, Direction direction, Stream stream) {
  if (reads_pageable_in_place_ && direction == GPUMEM_H2D &&
      describe_pointer(src.address).kind == GPUMEM_KIND_PAGEABLE) {
    wait_for(stream);
  }
}

[[gnu::hot]] void CudaContext::copy(const Place& dst, const Place& src, size_t bytes,
                                    Direction direction, Stream stream) {
  const Scope scope(*this, stream);
  const auto queue = [&] {
    switch (direction) {
      case GPUMEM_H2D:
        return cu.MemcpyHtoDAsync(dst.address, pointer_to(src.address), bytes, stream);
      case GPUMEM_D2H:
        return cu.MemcpyDtoHAsync(pointer_to(dst.address), src.address, bytes, stream);
      case GPUMEM_D2D:
        if (!dst.owner && !src.owner)
          return cu.MemcpyDtoDAsync(dst.address, src.address, bytes, stream);
        return cu.MemcpyPeerAsync(dst.address, owner_of(dst), src.address, owner_of(src), bytes,
                                  stream);
      default:
        return cu.MemcpyAsync(dst.address, src.address, bytes, stream);
    }
  };
  check(queue(), "the copy");
  finish_reading(src, direction, stream);
}

void CudaContext::copy_box(const Place& dst, const Place& src, const Extent& extent,
                           Direction direction, Stream stream) {
  // The driver counts a slice in whole rows, and bounds the pitch.
  if (extent.depth > 1 && (dst.slice_pitch % dst.pitch || src.slice_pitch % src.pitch ||
                           std::max(dst.pitch, src.pitch) > max_pitch_)) {
    for (size_t z = 0; z < extent.depth; ++z) {
      copy_box(moved(dst, z, 0), moved(src, z, 0), {extent.width, extent.height, 1}, direction,
               stream);
    }
    return;
  }
  if (std::max(dst.pitch, src.pitch) > max_pitch_) {
    for (size_t y = 0; y < extent.height; ++y) {
      copy(moved(dst, 0, y), moved(src, 0, y), extent.width, direction, stream);
    }
    return;
  }

  const Scope scope(*this, stream);
  if (direction == GPUMEM_D2D && (dst.owner || src.owner)) {
    auto box = describe_box<CUDA_MEMCPY3D_PEER>(dst, src, extent, direction);
    box.dstContext = owner_of(dst);
    box.srcContext = owner_of(src);
    check(cu.Memcpy3DPeerAsync(&box, stream), "the pitched copy");
  } else {
    const auto box = describe_box<CUDA_MEMCPY3D>(dst, src, extent, direction);
    check(cu.Memcpy3DAsync(&box, stream), "the pitched copy");
  }
  finish_reading(src, direction, stream);
}

[[gnu::hot]] void CudaContext::copy_list(const Piece* list, size_t count, Direction direction,
                                         bool is_pageable, Stream stream) {
  // The driver's batch refuses the legacy stream.
  if (count > 1 && has_batch_ && (!is_default(stream) || stream == GPUMEM_STREAM_PER_THREAD)) {
    std::vector<CUdeviceptr> addresses(2 * count);
    std::vector<size_t> sizes(count);
    for (size_t i = 0; i < count; ++i) {
      addresses[i] = list[i].dst;
      addresses[count + i] = list[i].src;
      sizes[i] = list[i].bytes;
    }
    BatchAttributes attributes{};
    attributes.source_order =
        is_pageable ? BatchAttributes::during_the_call : BatchAttributes::in_stream_order;
    size_t from_entry = 0;
    const Scope scope(*this, stream);
    return check(cu.MemcpyBatchAsync(&addresses[0], &addresses[count], sizes.data(), count,
                                     &attributes, &from_entry, 1, stream),
                 "the batch");
  }
  Context::copy_list(list, count, direction, is_pageable, stream);
}

void CudaContext::copy_pieces(const PieceList& list, Stream stream) {
  const Scope scope(*this, stream);
  kernels_.copy_pieces(list, stream);
}

void CudaContext::fill(Address dst, const Pattern& pattern, size_t bytes, Stream stream) {
  const Scope scope(*this, stream);
  if (std::equal(pattern.begin() + 1, pattern.end(), pattern.begin())) {
    check(cu.MemsetD8Async(dst, pattern[0], bytes, stream), "the fill");
  } else {
    kernels_.fill(dst, pattern, bytes, stream);
  }
}

}  // namespace gpumem::internal
