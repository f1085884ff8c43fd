// Entry points: copies to and from files.
#include "api/boundary.hpp"
#include "api/traced_copy.hpp"

using namespace gpumem::internal;

namespace {

gpumem_status_t copy_file(const char* call, const gpumem_file_range_t* ranges, size_t count,
                          gpumem_file_t file, Direction direction, Stream stream) {
  return at_boundary(call, [&] {
    if (count >= kAbsurdBytes / sizeof *ranges)
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu ranges leave the address space", count);
    if (count > 0) require(ranges, "ranges");
    const StreamRef ref = runtime().directory.resolve_stream(stream);
    size_t bytes = 0;
    observe_timed(
        [&] { bytes = runtime().transfers.copy_file(ranges, count, file, direction, ref); },
        [&] {
          gpumem::trace::Event event =
              copy_event(bytes, count, direction, ref, Completion::awaited);
          event.flags |= gpumem::trace::kOfFile;
          return event;
        });
  });
}

}  // namespace

gpumem_status_t gpumem_read_file(void* dst, gpumem_file_t file, uint64_t offset, size_t bytes,
                                 gpumem_stream_t stream) {
  const gpumem_file_range_t range{dst, offset, bytes};
  return copy_file(__func__, &range, 1, file, GPUMEM_H2D, stream);
}

gpumem_status_t gpumem_write_file(gpumem_file_t file, uint64_t offset, const void* src,
                                  size_t bytes, gpumem_stream_t stream) {
  const gpumem_file_range_t range{const_cast<void*>(src), offset, bytes};
  return copy_file(__func__, &range, 1, file, GPUMEM_D2H, stream);
}

gpumem_status_t gpumem_read_file_ranges(const gpumem_file_range_t* ranges, size_t count,
                                        gpumem_file_t file, gpumem_stream_t stream) {
  return copy_file(__func__, ranges, count, file, GPUMEM_H2D, stream);
}
