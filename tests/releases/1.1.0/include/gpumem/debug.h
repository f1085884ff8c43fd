/** @file
 *  Labels that say who holds memory, debug mode's check, and stand-ins for kernels. The settings
 * `debug` and `trace` switch on debug mode and traces; see docs/debugging.md. */
#ifndef GPUMEM_DEBUG_H
#define GPUMEM_DEBUG_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Labels the blocks that this thread allocates until the matching gpumem_pop_label().
 *
 *  Labels nest up to 64 deep, and the innermost counts. A block keeps its label for life, through
 *  gpumem_realloc() too. `label` is copied: 1 to 255 bytes of UTF-8, in which a control character
 *  or a malformed byte becomes `?`. Needs no device. */
GPUMEM_EXPORT gpumem_status_t gpumem_push_label(const char* label);

/** Ends this thread's innermost label.
 *
 *  @retval GPUMEM_ERROR_INVALID_STATE  The thread has none. */
GPUMEM_EXPORT gpumem_status_t gpumem_pop_label(void);

/** The text of label number `index`, in the order of first use, or NULL past the last one. It lasts
 *  as long as the process. */
GPUMEM_EXPORT const char* gpumem_label_name(size_t index);

/** One label's figures for one kind of memory on one device. */
typedef struct gpumem_label_stats_t {
  size_t struct_size;     /**< Set this before the call. */
  size_t live_bytes;      /**< In its blocks, at the sizes asked for. */
  size_t peak_live_bytes; /**< The most that was live at once; see gpumem_reset_peaks(). */
  uint64_t live_blocks;   /**< Blocks that callers hold. */
  uint64_t allocations;   /**< Blocks handed out so far. */
} gpumem_label_stats_t;

/** Reads the figures, which are zero for a label that was never used. Never waits for the device.
 */
GPUMEM_EXPORT gpumem_status_t gpumem_get_label_stats(gpumem_label_stats_t* out_stats,
                                                     const char* label, gpumem_kind_t kind,
                                                     int device);

/** In debug mode: waits for all streams of all devices, then examines the guards of every block
 *  and the poison of every freed one that is still in quarantine.
 *
 *  @retval GPUMEM_ERROR_CORRUPTION     Stray writes were found, or gpumem_free_deferred() was given
 *                                      a bad pointer, since the last check.
 *                                      The message gives the first, and all are on standard error.
 *  @retval GPUMEM_ERROR_INVALID_STATE  Debug mode is off. */
GPUMEM_EXPORT gpumem_status_t gpumem_debug_check(void);

/** On the host back end: the address at which the host reaches the byte that a kernel would reach
 *  at `ptr`. With it, a stream callback can stand in for a kernel, and may make this call too. The
 *  result holds for the whole block, while that is in use and on the device. NULL gives NULL.
 *
 *  @retval GPUMEM_ERROR_UNSUPPORTED       The device is a real one.
 *  @retval GPUMEM_ERROR_INVALID_ARGUMENT  No kernel could reach `ptr`. */
GPUMEM_EXPORT gpumem_status_t gpumem_get_host_ptr(void** out_ptr, const void* ptr);

#ifdef __cplusplus
}
#endif

#endif
