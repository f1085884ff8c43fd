/** @file
 *  Device blocks that several processes map at once. */
#ifndef GPUMEM_SHARE_H
#define GPUMEM_SHARE_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Makes a file descriptor for a block allocated with #GPUMEM_REQUEST_SHAREABLE.
 *
 *  Send it over a Unix socket, with the block's size, and close it. It exposes that block and
 *  zeroed padding, nothing else. The memory lasts until every process has freed its block and
 *  closed its descriptors, so either side may exit first. The descriptor is close-on-exec. */
GPUMEM_EXPORT gpumem_status_t gpumem_export(int* out_fd, const void* ptr);

/** Maps an exported block of `bytes` on `device`. It behaves as one from gpumem_malloc_sync() and
 *  is freed the same way. `fd` stays yours to close. Ordering the processes' work is up to you. */
GPUMEM_EXPORT gpumem_status_t gpumem_import(void** out_ptr, int fd, size_t bytes, int device);

#ifdef __cplusplus
}
#endif

#endif
