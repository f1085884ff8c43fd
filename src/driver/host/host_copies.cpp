// A host device's copies and fills.
#include <algorithm>
#include <cstring>

#include "driver/host/host_context.hpp"

namespace gpumem::internal {
namespace {

void move_box(const Place& dst, const Place& src, const Extent& extent) {
  for (size_t z = 0; z < extent.depth; ++z) {
    for (size_t y = 0; y < extent.height; ++y) {
      std::memcpy(pointer_to(dst.address + z * dst.slice_pitch + y * dst.pitch),
                  pointer_to(src.address + z * src.slice_pitch + y * src.pitch), extent.width);
    }
  }
}

}  // namespace

void HostContext::copy(const Place& dst, const Place& src, size_t bytes, Direction direction,
                       Stream stream) {
  copy_box(dst, src, {bytes, 1, 1}, direction, stream);
}

void HostContext::copy_box(const Place& dst, const Place& src, const Extent& extent,
                           Direction direction, Stream stream) {
  begin_call();
  Place to = dst;
  Place from = src;
  Kind to_kind{};
  Kind from_kind{};
  to.address = memory_.bytes_of(dst.address, span_of(dst, extent), to_kind);
  from.address = memory_.bytes_of(src.address, span_of(src, extent), from_kind);
  if ((to_kind == GPUMEM_KIND_PAGEABLE && direction != GPUMEM_D2H) ||
      (from_kind == GPUMEM_KIND_PAGEABLE && direction != GPUMEM_H2D)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the device side of the copy is ordinary host memory");
  }
  if (from_kind != GPUMEM_KIND_PAGEABLE && to_kind != GPUMEM_KIND_PAGEABLE) {
    return enqueue(stream, [=] { move_box(to, from, extent); });
  }

  // As in CUDA, a small pageable source is set aside; other pageable copies wait for the stream.
  const size_t bytes = extent.width * extent.height * extent.depth;
  if (direction == GPUMEM_D2H || bytes > MiB || is_idle(stream)) {
    wait_for(stream);
    return move_box(to, from, extent);
  }
  const auto aside = std::make_shared<std::vector<char>>(bytes);
  const Place packed{address_of(aside->data()), extent.width, extent.width * extent.height};
  move_box(packed, from, extent);
  enqueue(stream, [aside, to, packed, extent] { move_box(to, packed, extent); });
}

void HostContext::copy_pieces(const PieceList& list, Stream stream) {
  begin_call();
  enqueue(stream, [&memory = memory_, list] {
    Kind kind{};
    for (const Piece* piece = list.on_host; piece < list.on_host + list.count; ++piece) {
      std::memcpy(pointer_to(memory.bytes_of(piece->dst, piece->bytes, kind)),
                  pointer_to(memory.bytes_of(piece->src, piece->bytes, kind)), piece->bytes);
    }
  });
}

void HostContext::fill(Address dst, const Pattern& pattern, size_t bytes, Stream stream) {
  begin_call();
  Kind kind{};
  char* const to = pointer_to(memory_.bytes_of(dst, bytes, kind));
  enqueue(stream, [=] {
    size_t filled = std::min(bytes, pattern.size());
    std::memcpy(to, pattern.data(), filled);
    while (filled < bytes) {
      const size_t step = std::min({filled, bytes - filled, 16 * KiB});
      std::memcpy(to + filled, to, step);
      filled += step;
    }
  });
}

}  // namespace gpumem::internal
