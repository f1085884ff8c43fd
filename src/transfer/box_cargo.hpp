// A flat or pitched copy as cargo. Rows lie back to back in the cells.
#pragma once

#include "transfer/route.hpp"

namespace gpumem::internal {

// Rows are counted through the slices.
inline Address row_address(const Place& place, const Extent& extent, size_t row) {
  return place.address + row / extent.height * place.slice_pitch +
         row % extent.height * place.pitch;
}

class BoxCargo final : public Cargo {
 public:
  // A pitched route's rows each fit a slot.
  explicit BoxCargo(const Route& route);

  size_t chunks() const override { return divide_up(bytes(), load_); }
  void move_part(size_t chunk, size_t part, Cell cell) const noexcept override;
  void submit(size_t chunk, Cell cell, const StreamRef& stream) const override;

 private:
  size_t load_of(size_t chunk) const { return std::min(load_, bytes() - chunk * load_); }

  const Route& route_;
  const size_t load_;  // of a full chunk: whole rows, unless the copy is flat
};

}  // namespace gpumem::internal
