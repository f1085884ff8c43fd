// Copies between a file and the device.
#include "transfer/file_cargo.hpp"
#include "transfer/route.hpp"
#include "transfer/transfers.hpp"

namespace gpumem::internal {

size_t Transfers::copy_file(const gpumem_file_range_t* ranges, size_t count, gpumem_file_t handle,
                            Direction direction, const StreamRef& stream) {
  stream.refuse_capture("a copy to or from a file");
  const bool is_read = direction == GPUMEM_H2D;
  File file(handle, is_read ? File::Use::read : File::Use::write);
  Operation operation(directory_, stream, Completion::awaited);
  const End end = is_read ? End::dst(direction) : End::src(direction);
  size_t total_bytes = 0;
  bool has_managed = false;
  for (const gpumem_file_range_t* range = ranges; range < ranges + count; ++range) {
    if (range->bytes == 0) continue;
    try {
      has_managed |= operation.resolve_reachable(address_of(range->dst), range->bytes, end).kind ==
                     GPUMEM_KIND_MANAGED;
      file.prepare_for(range->offset, range->bytes);
      total_bytes = checked_sum(total_bytes, range->bytes, "the ranges' size");
    } catch (const Error& error) {
      if (count == 1) throw;
      fail(error.status(), "range %td: %s", range - ranges, error.what());
    }
  }
  if (total_bytes == 0) return 0;

  operation.run([&] {
    // The stream's earlier work may be writing the file.
    if (is_read) wait_before_reading(stream, Completion::awaited);
    size_t bytes_done = 0;
    for (FileCargo::Cursor cursor{ranges, ranges + count}; bytes_done < total_bytes;) {
      const FileCargo cargo(file, direction, total_bytes, cursor, !has_managed);
      stager_.run_in_any_case(cargo, stream);
      cargo.finish(bytes_done);
    }
  });
  return total_bytes;
}

}  // namespace gpumem::internal
