/** @file
 *  The whole C API as a table of function pointers, for programs that do not link the library. */
#ifndef GPUMEM_API_H
#define GPUMEM_API_H

#include "debug.h"
#include "file.h"
#include "gpumem.h"
#include "inspect.h"
#include "limit.h"
#include "region.h"
#include "residency.h"
#include "share.h"
#include "transfer.h"

/** The version of the table that these headers describe, for gpumem_get_api(). A release that adds
 *  functions raises it by one. */
#define GPUMEM_API_VERSION 2

/** Applies the macro `X` to the name of every function, in the order of the table. The list only
 *  ever grows at its end. */
#define GPUMEM_API_FUNCTIONS(X)      \
  X(gpumem_version)                  \
  X(gpumem_status_name)              \
  X(gpumem_last_error)               \
  X(gpumem_set_setting)              \
  X(gpumem_get_setting)              \
  X(gpumem_setting_name)             \
  X(gpumem_init)                     \
  X(gpumem_get_device_count)         \
  X(gpumem_get_device)               \
  X(gpumem_set_device)               \
  X(gpumem_device_synchronize)       \
  X(gpumem_get_device_properties)    \
  X(gpumem_enable_peer_access)       \
  X(gpumem_mem_get_info)             \
  X(gpumem_stream_create)            \
  X(gpumem_stream_destroy)           \
  X(gpumem_stream_detach)            \
  X(gpumem_stream_synchronize)       \
  X(gpumem_stream_query)             \
  X(gpumem_stream_add_callback)      \
  X(gpumem_event_create)             \
  X(gpumem_event_destroy)            \
  X(gpumem_event_record)             \
  X(gpumem_event_query)              \
  X(gpumem_event_synchronize)        \
  X(gpumem_stream_wait_event)        \
  X(gpumem_event_elapsed_ms)         \
  X(gpumem_malloc)                   \
  X(gpumem_malloc_sync)              \
  X(gpumem_malloc_ex)                \
  X(gpumem_malloc_and_upload)        \
  X(gpumem_realloc)                  \
  X(gpumem_free)                     \
  X(gpumem_free_sync)                \
  X(gpumem_free_deferred)            \
  X(gpumem_record_use)               \
  X(gpumem_record_stream)            \
  X(gpumem_trim)                     \
  X(gpumem_h2d)                      \
  X(gpumem_d2h)                      \
  X(gpumem_d2d)                      \
  X(gpumem_h2d_async)                \
  X(gpumem_d2h_async)                \
  X(gpumem_d2d_async)                \
  X(gpumem_memset_async)             \
  X(gpumem_fill_async)               \
  X(gpumem_copy_batch)               \
  X(gpumem_copy_batch_async)         \
  X(gpumem_malloc_pitched)           \
  X(gpumem_copy_pitched)             \
  X(gpumem_copy_pitched_async)       \
  X(gpumem_pin)                      \
  X(gpumem_unpin)                    \
  X(gpumem_prefetch_async)           \
  X(gpumem_advise)                   \
  X(gpumem_get_pointer_info)         \
  X(gpumem_get_stats)                \
  X(gpumem_reset_peaks)              \
  X(gpumem_set_limit)                \
  X(gpumem_add_oom_callback)         \
  X(gpumem_remove_oom_callback)      \
  X(gpumem_export)                   \
  X(gpumem_import)                   \
  X(gpumem_push_label)               \
  X(gpumem_pop_label)                \
  X(gpumem_label_name)               \
  X(gpumem_get_label_stats)          \
  X(gpumem_debug_check)              \
  X(gpumem_region_create)            \
  X(gpumem_region_destroy)           \
  X(gpumem_region_acquire)           \
  X(gpumem_region_acquire_read_only) \
  X(gpumem_region_release)           \
  X(gpumem_region_evict)             \
  X(gpumem_region_prefetch)          \
  X(gpumem_region_get_info)          \
  X(gpumem_read_file)                \
  X(gpumem_write_file)               \
  X(gpumem_read_file_ranges)         \
  X(gpumem_push_device)              \
  X(gpumem_pop_device)               \
  X(gpumem_get_host_ptr)

/** @cond */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared. */
#ifdef __cplusplus
#define GPUMEM_API_MEMBER(name) decltype(&::name) name;
#elif __STDC_VERSION__ >= 202311L
#define GPUMEM_API_MEMBER(name) typeof(&(name)) name;
#else
/* GCC, Clang, and MSVC from version 17.9 on. */
#define GPUMEM_API_MEMBER(name) __typeof__(&(name)) name;
#endif
/* NOLINTEND(bugprone-macro-parentheses) */
/** @endcond */

/** After `struct_size`, one pointer for each function of #GPUMEM_API_FUNCTIONS, with that
 *  function's name and type:
 *
 *      api->gpumem_malloc(&ptr, bytes, stream);
 *
 *  The table lasts as long as the process. */
struct gpumem_api_t {
  size_t struct_size; /**< The size of the library's table, which may be longer than this one. */
  /** @cond */
  GPUMEM_API_FUNCTIONS(GPUMEM_API_MEMBER)
  /** @endcond */
};

#undef GPUMEM_API_MEMBER

#endif
