#include "transfer/box_cargo.hpp"

namespace gpumem::internal {

BoxCargo::BoxCargo(const Route& route)
    : Cargo(route.is_upload(), route.bytes(), route.is_flat() ? 0 : route.extent.width),
      route_(route),
      load_(route.is_flat() ? chunk_bytes() : chunk_bytes() - chunk_bytes() % route.extent.width) {}

void BoxCargo::move_part(size_t chunk, size_t part, Cell cell) const noexcept {
  const Extent& extent = route_.extent;
  const size_t end = std::min((part + 1) * kPartBytes, load_of(chunk));
  for (size_t in_cell = part * kPartBytes; in_cell < end;) {
    const size_t position = chunk * load_ + in_cell;
    const size_t column = position % extent.width;
    const size_t run = std::min(extent.width - column, end - in_cell);
    move(row_address(route_.host().place, extent, position / extent.width) + column, cell, in_cell,
         run);
    in_cell += run;
  }
}

void BoxCargo::submit(size_t chunk, Cell cell, const StreamRef& stream) const {
  const Extent& whole = route_.extent;
  Place staged{cell.host, whole.width, whole.width * whole.height};
  Place device = route_.device().place;
  const Place& dst = is_upload() ? device : staged;
  const Place& src = is_upload() ? staged : device;
  if (route_.is_flat()) {
    device.address += chunk * load_;
    return stream.context().copy(dst, src, load_of(chunk), route_.direction, stream.handle);
  }
  // At most three boxes: the end of a slice, whole slices, and the start of one.
  size_t row = chunk * load_ / whole.width;
  for (size_t rows = load_of(chunk) / whole.width; rows > 0;) {
    const size_t height = std::min(rows, whole.height - row % whole.height);
    const size_t depth = height == whole.height ? rows / height : 1;
    device.address = row_address(route_.device().place, whole, row);
    stream.context().copy_box(dst, src, {whole.width, height, depth}, route_.direction,
                              stream.handle);
    staged.address += whole.width * height * depth;
    row += height * depth;
    rows -= height * depth;
  }
}

}  // namespace gpumem::internal
