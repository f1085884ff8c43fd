/** @file
 *  What a pointer is, and how much memory gpumem holds. */
#ifndef GPUMEM_INSPECT_H
#define GPUMEM_INSPECT_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

/** What gpumem_get_pointer_info() reports. */
typedef struct gpumem_pointer_info_t {
  size_t struct_size;     /**< Set this before the call. */
  gpumem_kind_t kind;     /**< #GPUMEM_KIND_PAGEABLE if neither gpumem nor the driver knows it. */
  int32_t device;         /**< The ordinal of its device; #GPUMEM_HOST for pageable memory. */
  void* block;            /**< The start of the gpumem block around it; NULL for others' memory. */
  size_t block_bytes;     /**< The size that block was asked for. */
  void* device_ptr;       /**< The same byte as kernels address it; NULL for pageable memory. */
  gpumem_region_t region; /**< The region of its block, or NULL. */
  size_t alignment;       /**< What its block is aligned to, at least; 0 for others' memory. */
  const char* label;      /**< The label of its block, or NULL. It lasts as long as the process. */
} gpumem_pointer_info_t;

/** Says what `ptr` points into.
 *
 *  @retval GPUMEM_ERROR_INVALID_ARGUMENT  It is gpumem's memory, but in no live block. */
GPUMEM_EXPORT gpumem_status_t gpumem_get_pointer_info(gpumem_pointer_info_t* out_info,
                                                      const void* ptr);

/** The figures for one kind of memory on one device. Live + cached = reserved, and
 *  pending + idle + stranded = cached. */
typedef struct gpumem_stats_t {
  size_t struct_size;         /**< Set this before the call. */
  size_t live_bytes;          /**< In blocks that callers hold, each rounded up to 256. */
  size_t cached_bytes;        /**< Held for later allocations. */
  size_t reserved_bytes;      /**< All that gpumem has from the driver. */
  size_t pending_bytes;       /**< Of the cached: freed, and held back by unproven work. */
  size_t peak_live_bytes;     /**< The most that was live at once, to 256 KiB per stream. */
  size_t peak_reserved_bytes; /**< The most that was reserved at once. */
  size_t limit_bytes;         /**< The cap on reserved memory; `SIZE_MAX` for none. */
  size_t staging_bytes;       /**< Pinned memory for the device's staged copies, counted apart. */
  uint64_t live_blocks;       /**< Blocks that callers hold. */
  uint64_t allocations;       /**< Blocks handed out so far. */
  uint64_t segments;          /**< Pages and chunks that make up the reserved memory. */
  uint64_t device_waits;      /**< Times gpumem has waited for all of the device's streams. */
  size_t idle_bytes;          /**< Of the cached: in whole pages, which a trim would give back. */
  size_t stranded_bytes;      /**< Of the cached: free for small requests, in pages still in use. */
  size_t graph_bytes;         /**< Of the pending: freed, but held until some graph is destroyed. */
  size_t region_bytes;        /**< Of the live: regions' pages on the device, each as a whole. */
  size_t evicted_bytes;       /**< Regions' pages that are off the device, and so not reserved. */
  uint64_t copy_workers;      /**< Threads that may help with the process's staged copies. */
} gpumem_stats_t;

/** Reads the figures. Never waits for the device, and creates no context on it. */
GPUMEM_EXPORT gpumem_status_t gpumem_get_stats(gpumem_stats_t* out_stats, gpumem_kind_t kind,
                                               int device);

/** Sets the peaks of every kind on `device` to the present figures. */
GPUMEM_EXPORT gpumem_status_t gpumem_reset_peaks(int device);

#ifdef __cplusplus
}
#endif

#endif
