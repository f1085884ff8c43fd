/** @file
 *  Batched and pitched copies. The rules of gpumem.h's flat copies hold for both. */
#ifndef GPUMEM_TRANSFER_H
#define GPUMEM_TRANSFER_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Which way a copy goes: a value of ::gpumem_direction. */
typedef int32_t gpumem_direction_t;

/** The values of ::gpumem_direction_t. There is no default. */
enum gpumem_direction {
  GPUMEM_H2D = 1, /**< Host to device. */
  GPUMEM_D2H = 2, /**< Device to host. */
  GPUMEM_D2D = 3  /**< Within or between devices. */
};

/** One entry of a batch. It is an array element, so it has no `struct_size` and never grows. */
typedef struct gpumem_copy_t {
  void* dst;       /**< Where to. */
  const void* src; /**< Where from. */
  size_t bytes;    /**< How much. An empty entry is skipped, whatever its pointers. */
} gpumem_copy_t;

/** Makes `count` copies of any sizes and alignments, and returns when all are complete.
 *
 *  They run in no set order, so no entry may write bytes that another reads or writes. The whole
 *  batch is checked before anything moves, and an error names the entry. */
GPUMEM_EXPORT gpumem_status_t gpumem_copy_batch(const gpumem_copy_t* copies, size_t count,
                                                gpumem_direction_t direction,
                                                gpumem_stream_t stream);

/** Queues a batch. On return `copies` and every pageable source have been read, and every pageable
 *  destination holds its data. */
GPUMEM_EXPORT gpumem_status_t gpumem_copy_batch_async(const gpumem_copy_t* copies, size_t count,
                                                      gpumem_direction_t direction,
                                                      gpumem_stream_t stream);

/** A box of bytes: an image, a volume, or part of one. For a part, point `dst` and `src` at its
 *  first byte and give the pitches of the whole. */
typedef struct gpumem_pitched_copy_t {
  size_t struct_size;     /**< `sizeof(gpumem_pitched_copy_t)`. */
  void* dst;              /**< The first byte to write. */
  size_t dst_pitch;       /**< Bytes from one row to the next; by default `width_bytes`. */
  size_t dst_slice_pitch; /**< Bytes from one slice to the next; by default `height` rows. */
  const void* src;        /**< The first byte to read. */
  size_t src_pitch;       /**< As `dst_pitch`. */
  size_t src_slice_pitch; /**< As `dst_slice_pitch`. */
  size_t width_bytes;     /**< Bytes in a row. Zero copies nothing. */
  size_t height;          /**< Rows in a slice. Zero copies nothing. */
  size_t depth;           /**< Slices; by default 1. */
} gpumem_pitched_copy_t;

/** Allocates `depth` slices of `height` rows as gpumem_malloc() does, each row padded to
 *  `*out_pitch`, a multiple of 512 bytes. A `depth` of zero means 1, as it does in a copy. */
GPUMEM_EXPORT gpumem_status_t gpumem_malloc_pitched(void** out_ptr, size_t* out_pitch,
                                                    size_t width_bytes, size_t height, size_t depth,
                                                    gpumem_stream_t stream);

/** Copies a box, leaving the bytes between its rows alone, and returns when it is complete. The
 *  two boxes may interleave, but must share no byte.
 *
 *  @retval GPUMEM_ERROR_INVALID_ARGUMENT  A pitch is too small, or the box leaves its block. */
GPUMEM_EXPORT gpumem_status_t gpumem_copy_pitched(const gpumem_pitched_copy_t* copy,
                                                  gpumem_direction_t direction,
                                                  gpumem_stream_t stream);

/** Queues the copy of a box. A pageable side has been read or written on return. */
GPUMEM_EXPORT gpumem_status_t gpumem_copy_pitched_async(const gpumem_pitched_copy_t* copy,
                                                        gpumem_direction_t direction,
                                                        gpumem_stream_t stream);

#ifdef __cplusplus
}
#endif

#endif
