/** @file
 *  Regions: device memory that moves to the host when room is short, and comes back to the same
 *  addresses. See docs/regions.md. */
#ifndef GPUMEM_REGION_H
#define GPUMEM_REGION_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Bits of gpumem_region_options_t::flags. */
enum gpumem_region_flag {
  /** Eviction keeps no copy, and the next acquire returns #GPUMEM_CONTENTS_LOST. */
  GPUMEM_REGION_DISCARD = 1,
  /** gpumem_region_destroy() takes the blocks' memory, but leaves each its addresses until it is
   *  freed. For blocks whose owners may outlive the region. */
  GPUMEM_REGION_KEEP_ADDRESSES = 2
};

/** Options of gpumem_region_create(). */
typedef struct gpumem_region_options_t {
  size_t struct_size; /**< `sizeof(gpumem_region_options_t)`. */
  int32_t on_device;  /**< #GPUMEM_DEVICE(n); by default the current device. */
  int32_t priority;   /**< Regions of lower priority are evicted first. */
  const char* label;  /**< If set, the label of its blocks and host copies. It is copied. */
  uint64_t flags;     /**< Bits of ::gpumem_region_flag. */
} gpumem_region_options_t;

/** Creates a region that is empty and released. `options` may be NULL. To allocate in it, acquire
 *  it and set gpumem_request_t::region. Its blocks may be freed at any time.
 *
 *  @retval GPUMEM_ERROR_UNSUPPORTED  The device lacks #GPUMEM_FEATURE_GROWABLE. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_create(gpumem_region_t* out_region,
                                                   const gpumem_region_options_t* options);

/** Destroys a region and frees its blocks, without waiting for its work. NULL succeeds.
 *
 *  @retval GPUMEM_ERROR_INVALID_STATE  It is acquired. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_destroy(gpumem_region_t region);

/** Keeps the region on the device until a matching gpumem_region_release(). Later work on `stream`
 *  runs after the region is back, and after the work of all earlier releases.
 *
 *  Acquires are counted, and may come from any threads and streams. The call waits for the eviction
 *  of other regions, but not for the return of this one's pinned copy. NULL and
 *  #GPUMEM_STREAM_PER_THREAD mean those streams of the region's device.
 *
 *  @retval GPUMEM_CONTENTS_LOST         It **is acquired**, but it discards and has been evicted.
 *                                       Acquires say so until one that may write is over, and the
 *                                       region is released.
 *  @retval GPUMEM_ERROR_OUT_OF_MEMORY   It does not fit. It is not acquired, and has lost nothing.
 *  @retval GPUMEM_ERROR_NOT_CAPTURABLE  `stream` is capturing. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_acquire(gpumem_region_t region, gpumem_stream_t stream);

/** gpumem_region_acquire(), with the promise to write nothing. The host copy stays valid, so the
 *  next eviction copies nothing. While all acquires are of this kind, gpumem refuses to allocate in
 *  the region or to copy into it. A kernel's writes would go unnoticed, and be lost. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_acquire_read_only(gpumem_region_t region,
                                                              gpumem_stream_t stream);

/** Undoes one acquire, without waiting. After the last, the region may leave once this work is
 *  done: what was queued on each releasing stream by its release, gpumem's own copies and fills,
 *  and what was queued by then on a stream given to gpumem_free(), gpumem_record_use() or
 *  gpumem_record_stream() for one of its blocks. A stream's later work needs an acquire.
 *
 *  @retval GPUMEM_ERROR_INVALID_STATE   It is not acquired.
 *  @retval GPUMEM_ERROR_NOT_CAPTURABLE  `stream` is capturing. The region stays acquired. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_release(gpumem_region_t region, gpumem_stream_t stream);

/** Waits for the region's own work, and moves it off the device.
 *
 *  @retval GPUMEM_ERROR_INVALID_STATE  It is acquired.
 *  @retval GPUMEM_ERROR_OUT_OF_MEMORY  The host has no room for it. It stays as it is. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_evict(gpumem_region_t region);

/** Starts bringing the region back, beside the work of all streams, and makes it the most recently
 *  used. It stays released, so it may leave again. It makes room as an allocation does, and so
 *  may wait, evict others, call back and fail. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_prefetch(gpumem_region_t region);

/** What gpumem_region_get_info() reports. Pages leave one by one, so a released region can be
 *  partly on the device. */
typedef struct gpumem_region_info_t {
  size_t struct_size;     /**< Set this before the call. */
  int32_t device;         /**< The ordinal of its device. */
  uint32_t acquires;      /**< Those that have not been released. */
  size_t live_bytes;      /**< In its blocks, wherever they are, each rounded up to 256. */
  uint64_t live_blocks;   /**< Its blocks. */
  size_t device_bytes;    /**< In its pages that are on the device. */
  size_t evicted_bytes;   /**< In its pages that are not. */
  size_t pinned_bytes;    /**< In its host copies that are pinned. */
  size_t pageable_bytes;  /**< In those that are ordinary memory. */
  uint64_t bytes_to_host; /**< Copied by all of its evictions so far. */
  uint64_t bytes_back;    /**< Copied by all of its returns so far. */
} gpumem_region_info_t;

/** Reads a region's figures. */
GPUMEM_EXPORT gpumem_status_t gpumem_region_get_info(gpumem_region_info_t* out_info,
                                                     gpumem_region_t region);

#ifdef __cplusplus
}
#endif

#endif
