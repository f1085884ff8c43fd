// Entry points: copies, fills, pinning and managed memory's whereabouts.
#include "api/boundary.hpp"
#include "api/traced_copy.hpp"

using namespace gpumem::internal;

namespace {

StreamRef resolve_stream(Stream stream) { return runtime().directory.resolve_stream(stream); }

void check_direction(Direction direction) {
  if (direction >= GPUMEM_H2D && direction <= GPUMEM_D2D) return;
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "direction %d is not GPUMEM_H2D, _D2H or _D2D", direction);
}

[[gnu::hot]] gpumem_status_t copy(const char* call, void* dst, const void* src, size_t bytes,
                                  Direction direction, Stream stream, Completion completion) {
  return at_boundary(call, [&] {
    if (bytes == 0) return;
    const gpumem_copy_t only{dst, src, bytes};
    const StreamRef ref = resolve_stream(stream);
    if (runtime().transfers.try_short_way(&only, 1, direction, ref, completion)) return;
    traced_copy(address_of(dst), address_of(src), bytes, direction, ref, completion);
  });
}

gpumem_status_t copy_batch(const char* call, const gpumem_copy_t* copies, size_t count,
                           Direction direction, Stream stream, Completion completion) {
  return at_boundary(call, [&] {
    check_direction(direction);
    if (count >= kAbsurdBytes / sizeof *copies)
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu entries leave the address space", count);
    if (count == 0) return;
    require(copies, "copies");
    const StreamRef ref = resolve_stream(stream);
    if (runtime().transfers.try_short_way(copies, count, direction, ref, completion)) return;
    observe_timed(
        [&] { runtime().transfers.copy_batch(copies, count, direction, ref, completion); },
        [&] {
          size_t bytes = 0;
          for (size_t i = 0; i < count; ++i) bytes += copies[i].bytes;
          return copy_event(bytes, count, direction, ref, completion);
        });
  });
}

gpumem_status_t copy_box(const char* call, const gpumem_pitched_copy_t* copy, Direction direction,
                         Stream stream, Completion completion) {
  return at_boundary(call, [&] {
    check_direction(direction);
    const gpumem_pitched_copy_t box = input_struct(copy, "copy");
    if (box.width_bytes == 0 || box.height == 0) return;
    const StreamRef ref = resolve_stream(stream);
    observe_timed([&] { runtime().transfers.copy_box(box, direction, ref, completion); },
                  [&] {
                    const size_t rows = box.height * std::max<size_t>(box.depth, 1);
                    return copy_event(box.width_bytes * rows, rows, direction, ref, completion);
                  });
  });
}

void fill(void* dst, const void* pattern, size_t pattern_bytes, size_t bytes, Stream stream) {
  Pattern repeated;
  if (!is_power_of_two(pattern_bytes) || pattern_bytes > repeated.size()) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "pattern_bytes is %zu, not 1, 2, 4, 8 or 16",
         pattern_bytes);
  }
  if (bytes % pattern_bytes) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu bytes are not a whole number of %zu-byte patterns",
         bytes, pattern_bytes);
  }
  const unsigned char* const given =
      &require(static_cast<const unsigned char*>(pattern), "pattern");
  for (size_t i = 0; i < repeated.size(); ++i) repeated[i] = given[i % pattern_bytes];
  if (bytes > 0) runtime().transfers.fill(address_of(dst), repeated, bytes, resolve_stream(stream));
}

int location_of(int device) { return device == GPUMEM_HOST ? device : ordinal_of(device); }

}  // namespace

gpumem_status_t gpumem_h2d(void* dst, const void* src, size_t bytes, gpumem_stream_t stream) {
  return copy(__func__, dst, src, bytes, GPUMEM_H2D, stream, Completion::awaited);
}

gpumem_status_t gpumem_h2d_async(void* dst, const void* src, size_t bytes, gpumem_stream_t stream) {
  return copy(__func__, dst, src, bytes, GPUMEM_H2D, stream, Completion::queued);
}

gpumem_status_t gpumem_d2h(void* dst, const void* src, size_t bytes, gpumem_stream_t stream) {
  return copy(__func__, dst, src, bytes, GPUMEM_D2H, stream, Completion::awaited);
}

gpumem_status_t gpumem_d2h_async(void* dst, const void* src, size_t bytes, gpumem_stream_t stream) {
  return copy(__func__, dst, src, bytes, GPUMEM_D2H, stream, Completion::queued);
}

gpumem_status_t gpumem_d2d(void* dst, const void* src, size_t bytes, gpumem_stream_t stream) {
  return copy(__func__, dst, src, bytes, GPUMEM_D2D, stream, Completion::awaited);
}

gpumem_status_t gpumem_d2d_async(void* dst, const void* src, size_t bytes, gpumem_stream_t stream) {
  return copy(__func__, dst, src, bytes, GPUMEM_D2D, stream, Completion::queued);
}

gpumem_status_t gpumem_copy_batch(const gpumem_copy_t* copies, size_t count,
                                  gpumem_direction_t direction, gpumem_stream_t stream) {
  return copy_batch(__func__, copies, count, direction, stream, Completion::awaited);
}

gpumem_status_t gpumem_copy_pitched(const gpumem_pitched_copy_t* copy, gpumem_direction_t direction,
                                    gpumem_stream_t stream) {
  return copy_box(__func__, copy, direction, stream, Completion::awaited);
}

gpumem_status_t gpumem_copy_batch_async(const gpumem_copy_t* copies, size_t count,
                                        gpumem_direction_t direction, gpumem_stream_t stream) {
  return copy_batch(__func__, copies, count, direction, stream, Completion::queued);
}

gpumem_status_t gpumem_copy_pitched_async(const gpumem_pitched_copy_t* copy,
                                          gpumem_direction_t direction, gpumem_stream_t stream) {
  return copy_box(__func__, copy, direction, stream, Completion::queued);
}

gpumem_status_t gpumem_memset_async(void* dst, int byte, size_t bytes, gpumem_stream_t stream) {
  const auto pattern = static_cast<unsigned char>(byte);
  return at_boundary(__func__, [&] { fill(dst, &pattern, 1, bytes, stream); });
}

gpumem_status_t gpumem_fill_async(void* dst, const void* pattern, size_t pattern_bytes,
                                  size_t bytes, gpumem_stream_t stream) {
  return at_boundary(__func__, [&] { fill(dst, pattern, pattern_bytes, bytes, stream); });
}

gpumem_status_t gpumem_pin(void* ptr, size_t bytes) {
  return at_boundary(__func__, [&] {
    if (!ptr || bytes == 0) fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the range is NULL or empty");
    runtime().residency.pin(address_of(ptr), bytes);
  });
}

gpumem_status_t gpumem_unpin(void* ptr) {
  return releasing(__func__, ptr, [&] { runtime().residency.unpin(address_of(ptr)); });
}

gpumem_status_t gpumem_prefetch_async(const void* ptr, size_t bytes, int device,
                                      gpumem_stream_t stream) {
  return at_boundary(__func__, [&] {
    if (bytes > 0)
      runtime().residency.prefetch(address_of(ptr), bytes, location_of(device), stream);
  });
}

gpumem_status_t gpumem_advise(const void* ptr, size_t bytes, gpumem_advice_t advice, int device) {
  return at_boundary(__func__, [&] {
    if (advice < GPUMEM_ADVICE_READ_MOSTLY || advice > GPUMEM_ADVICE_CLEAR) {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "advice %d is none of GPUMEM_ADVICE_*", advice);
    }
    const int location = advice == GPUMEM_ADVICE_READ_MOSTLY ? GPUMEM_HOST : location_of(device);
    if (bytes > 0) runtime().residency.advise(address_of(ptr), bytes, advice, location);
  });
}
