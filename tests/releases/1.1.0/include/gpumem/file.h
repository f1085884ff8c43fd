/** @file
 *  Copies between files and the device. See docs/files.md.
 *
 *  Each call runs after the earlier work on `stream` and is complete on return. `file` is a file or
 * a block device, and may have been opened with `O_DIRECT`. Its position is neither used nor moved.
 *  The memory is device or managed memory, and may have any alignment, as may offsets and sizes.
 *
 *  A failure's message names the cause and the bytes done, which are the first of those asked for.
 *  A file that is too short, a pipe, and a descriptor in the wrong mode are
 *  #GPUMEM_ERROR_INVALID_ARGUMENT. A full disk and the like are #GPUMEM_ERROR_SYSTEM. */
#ifndef GPUMEM_FILE_H
#define GPUMEM_FILE_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
typedef void* gpumem_file_t;
#else
/** An open file: its descriptor, or on Windows its `HANDLE`. */
typedef int gpumem_file_t;
#endif

/** Reads `bytes` from `offset` of a file into `dst`. */
GPUMEM_EXPORT gpumem_status_t gpumem_read_file(void* dst, gpumem_file_t file, uint64_t offset,
                                               size_t bytes, gpumem_stream_t stream);

/** Writes `bytes` from `src` at `offset` of a file, as `pwrite` does: they may still be in the
 *  system's cache on return. `file` must not be in append mode. */
GPUMEM_EXPORT gpumem_status_t gpumem_write_file(gpumem_file_t file, uint64_t offset,
                                                const void* src, size_t bytes,
                                                gpumem_stream_t stream);

/** One of the ranges of gpumem_read_file_ranges(). */
typedef struct gpumem_file_range_t {
  void* dst;       /**< Where it goes. */
  uint64_t offset; /**< Where it starts in the file. */
  size_t bytes;    /**< May be zero. */
} gpumem_file_range_t;

/** Reads many ranges of one file, such as a checkpoint's tensors, with no pause between them. All
 *  are checked before any is read. Their destinations must not overlap. */
GPUMEM_EXPORT gpumem_status_t gpumem_read_file_ranges(const gpumem_file_range_t* ranges,
                                                      size_t count, gpumem_file_t file,
                                                      gpumem_stream_t stream);

#ifdef __cplusplus
}
#endif

#endif
