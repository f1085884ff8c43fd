/** @file
 *  Where host-visible pages stay: pinning your own memory, and steering managed memory. */
#ifndef GPUMEM_RESIDENCY_H
#define GPUMEM_RESIDENCY_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Page-locks a range of your own memory, so that copies of it are direct and asynchronous and
 *  kernels can reach it. Unpin it before you free it.
 *
 *  @retval GPUMEM_ERROR_INVALID_ARGUMENT  Part of the range is pinned already, or is a block. */
GPUMEM_EXPORT gpumem_status_t gpumem_pin(void* ptr, size_t bytes);

/** Undoes gpumem_pin() of the range that starts at `ptr`. Waits for all streams of every device
 *  that gpumem has used. */
GPUMEM_EXPORT gpumem_status_t gpumem_unpin(void* ptr);

/** Queues moving the pages of a managed range to `device`, or to #GPUMEM_HOST. */
GPUMEM_EXPORT gpumem_status_t gpumem_prefetch_async(const void* ptr, size_t bytes, int device,
                                                    gpumem_stream_t stream);

/** A hint on managed memory: a value of ::gpumem_advice. */
typedef int32_t gpumem_advice_t;

/** The values of ::gpumem_advice_t. */
enum gpumem_advice {
  GPUMEM_ADVICE_READ_MOSTLY = 1,        /**< Keep a copy wherever it is read. Ignores `device`. */
  GPUMEM_ADVICE_PREFERRED_LOCATION = 2, /**< Keep the pages on `device`. */
  GPUMEM_ADVICE_ACCESSED_BY = 3,        /**< Keep them mapped for `device`, wherever they are. */
  GPUMEM_ADVICE_CLEAR = 4               /**< Undo the first two, and the third for `device`. */
};

/** Tells the driver how a managed range is used. Advice changes speed, never contents. It clings to
 *  whole pages and outlasts a free, so clear it first. */
GPUMEM_EXPORT gpumem_status_t gpumem_advise(const void* ptr, size_t bytes, gpumem_advice_t advice,
                                            int device);

#ifdef __cplusplus
}
#endif

#endif
