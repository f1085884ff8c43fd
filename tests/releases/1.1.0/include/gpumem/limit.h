/** @file
 *  Capping device memory, and making room when it runs out. */
#ifndef GPUMEM_LIMIT_H
#define GPUMEM_LIMIT_H

#include "gpumem.h"

#ifdef __cplusplus
extern "C" {
#endif

/** As a limit: none. */
#define GPUMEM_NO_LIMIT ((size_t)-1)

/** Caps the device memory that gpumem reserves on `device`. Zero goes back to the `memory_limit`
 *  setting. Below what is reserved already, it stops growth and takes no live block away. */
GPUMEM_EXPORT gpumem_status_t gpumem_set_limit(int device, size_t bytes);

/** Runs on a thread whose allocation of `bytes` has found no room, with no lock held.
 *
 *  It may call gpumem, and above all free blocks. An allocation that it makes itself gets no
 *  callbacks. It returns nonzero to ask for another try, which happens as long as callbacks keep
 *  freeing memory, or zero to give up. */
typedef int (*gpumem_oom_callback_t)(size_t bytes, gpumem_kind_t kind, int device, void* user_data);

/** Adds a callback. They are asked in the order of adding, until one wants another try. */
GPUMEM_EXPORT gpumem_status_t gpumem_add_oom_callback(gpumem_oom_callback_t callback,
                                                      void* user_data);

/** Removes the callback that was added with these arguments, and waits for its calls on other
 *  threads to end, so that its code may then be unloaded. A callback may remove itself or
 *  another, and then does not wait for calls that are themselves removing one. */
GPUMEM_EXPORT gpumem_status_t gpumem_remove_oom_callback(gpumem_oom_callback_t callback,
                                                         void* user_data);

#ifdef __cplusplus
}
#endif

#endif
