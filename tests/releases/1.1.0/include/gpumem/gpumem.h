/** @file
 *  The core of gpumem's C API: devices, allocation, copies, streams and events.
 *
 *  Every call is thread-safe and takes sizes in bytes. A call that fails clears its outputs,
 *  changes no live block, and leaves a sentence for gpumem_last_error(). In a struct, set
 *  `struct_size` to its `sizeof`; any other field that is zero takes its default. */
#ifndef GPUMEM_GPUMEM_H
#define GPUMEM_GPUMEM_H

#include <stddef.h>
#include <stdint.h>

/** Marks the library's functions. */
#ifndef GPUMEM_EXPORT
#if defined(_WIN32)
#define GPUMEM_EXPORT __declspec(dllimport)
#elif defined(__GNUC__)
#define GPUMEM_EXPORT __attribute__((visibility("default")))
#else
#define GPUMEM_EXPORT
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** @name Version
 *  @{ */

#define GPUMEM_VERSION_MAJOR 1 /**< Major version of these headers. */
#define GPUMEM_VERSION_MINOR 1 /**< Minor version of these headers. */
#define GPUMEM_VERSION_PATCH 0 /**< Patch version of these headers. */
/** The headers' version as one number, to compare with gpumem_version(). */
#define GPUMEM_VERSION \
  (GPUMEM_VERSION_MAJOR * 10000 + GPUMEM_VERSION_MINOR * 100 + GPUMEM_VERSION_PATCH)

/** The loaded library's version, in the form of #GPUMEM_VERSION. */
GPUMEM_EXPORT uint32_t gpumem_version(void);

/** @}
 *  @name Errors
 *  @{ */

/** What a call returns: #GPUMEM_OK or an error of ::gpumem_status. */
typedef int32_t gpumem_status_t;

/** The values of ::gpumem_status_t. */
enum gpumem_status {
  GPUMEM_OK = 0,                     /**< Success. */
  GPUMEM_ERROR_INVALID_ARGUMENT = 1, /**< Correct the call or the setting. */
  GPUMEM_ERROR_OUT_OF_MEMORY = 2,    /**< Free memory or ask for less. */
  GPUMEM_ERROR_NO_DEVICE = 3,        /**< Install a driver, or choose the host back end. */
  GPUMEM_ERROR_UNSUPPORTED = 4,      /**< This device or library lacks the feature: do without. */
  GPUMEM_ERROR_NOT_CAPTURABLE = 5,   /**< Make the call outside the capture, which is intact. */
  GPUMEM_ERROR_INVALID_STATE = 6,    /**< Make the call at another time; the message says when. */
  GPUMEM_ERROR_DEVICE_LOST = 7,      /**< A kernel faulted or the context is gone: start anew. */
  GPUMEM_ERROR_FORKED = 8,           /**< The parent used gpumem before `fork`: `exec` first. */
  GPUMEM_ERROR_SYSTEM = 9,           /**< The driver or the system failed: see the message. */
  GPUMEM_ERROR_CORRUPTION = 10,      /**< Debug mode has a finding: mend the program. */
  GPUMEM_CONTENTS_LOST = 11          /**< A discarding region is acquired, but empty: refill it. */
};

/** The name of `status`, such as "GPUMEM_ERROR_NO_DEVICE". Never NULL. */
GPUMEM_EXPORT const char* gpumem_status_name(gpumem_status_t status);

/** This thread's last failure in a sentence, or "". Valid until the thread's next failure. */
GPUMEM_EXPORT const char* gpumem_last_error(void);

/** @}
 *  @name Settings
 *  @{ */

/** Changes a setting, as the environment variable `GPUMEM_<NAME>` would; the call wins.
 *
 *  Surrounding spaces do not matter, and letter case does only in a file's name. A NULL `value`
 *  restores the default.
 *
 *  @retval GPUMEM_ERROR_INVALID_ARGUMENT  No such setting, or a value of the wrong form.
 *  @retval GPUMEM_ERROR_INVALID_STATE     The setting was fixed when gpumem first used a device. */
GPUMEM_EXPORT gpumem_status_t gpumem_set_setting(const char* name, const char* value);

/** Writes the value in force, as text with its terminator, into `capacity` bytes at `out_value`. */
GPUMEM_EXPORT gpumem_status_t gpumem_get_setting(char* out_value, size_t capacity,
                                                 const char* name);

/** The name of setting number `index`, or NULL past the last one. */
GPUMEM_EXPORT const char* gpumem_setting_name(size_t index);

/** @}
 *  @name Devices
 *  @{ */

/** As a `device` argument: this thread's current device, or 0 if it has none. */
#define GPUMEM_CURRENT_DEVICE (-1)

/** In place of a device's ordinal: the host. */
#define GPUMEM_HOST (-2)

/** Names device `ordinal` in a struct's `on_device` field, where a plain zero means the default. */
#define GPUMEM_DEVICE(ordinal) (0x10000 + (ordinal))

/** Bits of gpumem_device_properties_t::features. */
enum gpumem_feature {
  GPUMEM_FEATURE_MANAGED = 1,   /**< Managed memory. */
  GPUMEM_FEATURE_PREFETCH = 2,  /**< Prefetch of managed memory, and advice on it. */
  GPUMEM_FEATURE_GROWABLE = 4,  /**< Blocks that grow at a fixed address. */
  GPUMEM_FEATURE_SHAREABLE = 8, /**< Blocks that other processes can import. */
  /** The host may touch managed memory while kernels run. Without it, as on Jetson, WSL and
   *  Windows, that crashes unless the whole device is idle. */
  GPUMEM_FEATURE_CONCURRENT_MANAGED = 16,
  GPUMEM_FEATURE_INTEGRATED = 32 /**< The device's memory is the host's, as on Jetson. */
};

/** What gpumem_get_device_properties() reports. */
typedef struct gpumem_device_properties_t {
  size_t struct_size;      /**< Set this before the call. */
  char name[128];          /**< The product's name. */
  char backend[16];        /**< "cuda" or "host". */
  size_t total_bytes;      /**< Size of the device's memory. */
  int32_t compute_major;   /**< Compute capability; 0 on the host back end. */
  int32_t compute_minor;   /**< The digit after the point. */
  int32_t multiprocessors; /**< Streaming multiprocessors; 0 on the host back end. */
  int32_t driver_version;  /**< As CUDA counts: 13000 is 13.0. 0 on the host back end. */
  uint64_t features;       /**< Bits of ::gpumem_feature. */
  /** A line for each thing that gpumem does without here, with the reason; "" if none. Some show
   *  only once the device is in use. The text lasts as long as the process. */
  const char* fallbacks;
} gpumem_device_properties_t;

/** Prepares `device` now, rather than in the first call that needs it.
 *
 *  Creates its context and loads gpumem's kernels, which may wait for all running kernels. */
GPUMEM_EXPORT gpumem_status_t gpumem_init(int device);

/** How many devices there are. With none, the status is #GPUMEM_ERROR_NO_DEVICE. */
GPUMEM_EXPORT gpumem_status_t gpumem_get_device_count(int* out_count);

/** This thread's current device, or 0 if it has none. */
GPUMEM_EXPORT gpumem_status_t gpumem_get_device(int* out_device);

/** Makes `device` current on this thread, as `cudaSetDevice` does. Only this call and the next
 *  two change the thread's context. */
GPUMEM_EXPORT gpumem_status_t gpumem_set_device(int device);

/** As gpumem_set_device(), until the matching gpumem_pop_device(). */
GPUMEM_EXPORT gpumem_status_t gpumem_push_device(int device);

/** Gives this thread the context that it had before its last gpumem_push_device(), or none. */
GPUMEM_EXPORT gpumem_status_t gpumem_pop_device(void);

/** Waits for all of the streams of `device`, as `cudaDeviceSynchronize` does. Memory that was freed
 *  on them can then serve any stream. */
GPUMEM_EXPORT gpumem_status_t gpumem_device_synchronize(int device);

/** Describes `device` without creating a context on it. */
GPUMEM_EXPORT gpumem_status_t
gpumem_get_device_properties(gpumem_device_properties_t* out_properties, int device);

/** Lets kernels on `device` reach gpumem's blocks on `peer`, present and future, and makes copies
 *  between the two direct. Copies work without it too.
 *
 *  @retval GPUMEM_ERROR_UNSUPPORTED  The two devices have no path between them. */
GPUMEM_EXPORT gpumem_status_t gpumem_enable_peer_access(int device, int peer);

/** The driver's figures for the current device. gpumem's cached memory does not count as free.
 *  Either output may be NULL. */
GPUMEM_EXPORT gpumem_status_t gpumem_mem_get_info(size_t* out_free, size_t* out_total);

/** @}
 *  @name Streams
 *  @{ */

/** An ordered queue of device work. It is `cudaStream_t`, so no cast is needed either way.
 *
 *  The stream decides the device. NULL is CUDA's legacy stream of the current device. */
typedef struct CUstream_st* gpumem_stream_t;

/** The calling thread's own default stream on the current device: `cudaStreamPerThread`. */
#define GPUMEM_STREAM_PER_THREAD ((gpumem_stream_t)0x2)

/** What stream 0 means to CUDA in this file, which `--default-stream per-thread` changes. gpumem's
 *  C calls cannot see that flag, and take NULL for the legacy stream; pass them this instead. */
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define GPUMEM_STREAM_DEFAULT GPUMEM_STREAM_PER_THREAD
#else
#define GPUMEM_STREAM_DEFAULT ((gpumem_stream_t)0)
#endif

/** Options of gpumem_stream_create(). */
typedef struct gpumem_stream_options_t {
  size_t struct_size; /**< `sizeof(gpumem_stream_options_t)`. */
  int32_t on_device;  /**< #GPUMEM_DEVICE(n); by default the current device. */
  int32_t priority;   /**< As in CUDA: lower runs first; clamped to the device's range. */
} gpumem_stream_options_t;

/** Runs on another thread when a stream gets there. Of gpumem it may call gpumem_free_deferred()
 *  and gpumem_get_host_ptr() alone, and it may not call CUDA. */
typedef void (*gpumem_stream_callback_t)(void* user_data);

/** Creates a stream that does not synchronise with the NULL stream. `options` may be NULL. */
GPUMEM_EXPORT gpumem_status_t gpumem_stream_create(gpumem_stream_t* out_stream,
                                                   const gpumem_stream_options_t* options);

/** Destroys a stream from gpumem_stream_create() without waiting. Its queued work still runs and
 *  its blocks stay valid. NULL succeeds. */
GPUMEM_EXPORT gpumem_status_t gpumem_stream_destroy(gpumem_stream_t stream);

/** Optional, before you destroy a stream of your own: lets other streams have its cached memory
 *  as soon as its queued work is done. */
GPUMEM_EXPORT gpumem_status_t gpumem_stream_detach(gpumem_stream_t stream);

/** Waits for the work queued on `stream`. */
GPUMEM_EXPORT gpumem_status_t gpumem_stream_synchronize(gpumem_stream_t stream);

/** Sets `*out_done` to 1 if all work queued on `stream` is complete, else to 0. */
GPUMEM_EXPORT gpumem_status_t gpumem_stream_query(int* out_done, gpumem_stream_t stream);

/** Queues `callback`. Later work on `stream` waits until it returns. After a device fault it is
 *  skipped. A plugin waits for the stream before it unloads. */
GPUMEM_EXPORT gpumem_status_t gpumem_stream_add_callback(gpumem_stream_t stream,
                                                         gpumem_stream_callback_t callback,
                                                         void* user_data);

/** @}
 *  @name Events
 *  @{ */

/** A point in a stream's work. It is `cudaEvent_t`. One that was never recorded is complete. */
typedef struct CUevent_st* gpumem_event_t;

/** Flags of gpumem_event_create(). */
enum gpumem_event_flag {
  GPUMEM_EVENT_NO_TIMING = 1 /**< Cheaper, but gpumem_event_elapsed_ms() refuses it. */
};

/** Creates an event on the current device. `flags` are bits of ::gpumem_event_flag. */
GPUMEM_EXPORT gpumem_status_t gpumem_event_create(gpumem_event_t* out_event, uint32_t flags);

/** Destroys an event from gpumem_event_create() without waiting. NULL succeeds. */
GPUMEM_EXPORT gpumem_status_t gpumem_event_destroy(gpumem_event_t event);

/** Sets `event` to the work queued so far on `stream`, which must be on the event's device. */
GPUMEM_EXPORT gpumem_status_t gpumem_event_record(gpumem_event_t event, gpumem_stream_t stream);

/** Sets `*out_done` to 1 if `event` is complete, else to 0. */
GPUMEM_EXPORT gpumem_status_t gpumem_event_query(int* out_done, gpumem_event_t event);

/** Waits on the host until `event` is complete. */
GPUMEM_EXPORT gpumem_status_t gpumem_event_synchronize(gpumem_event_t event);

/** Makes later work on `stream` wait for `event`, of any device. The host does not wait. */
GPUMEM_EXPORT gpumem_status_t gpumem_stream_wait_event(gpumem_stream_t stream,
                                                       gpumem_event_t event);

/** The milliseconds between two recorded events.
 *
 *  @retval GPUMEM_ERROR_INVALID_STATE  One of them is not complete yet. */
GPUMEM_EXPORT gpumem_status_t gpumem_event_elapsed_ms(float* out_ms, gpumem_event_t start,
                                                      gpumem_event_t end);

/** @}
 *  @name Allocation
 *  Blocks are aligned to 256 bytes and start with undefined contents. Zero bytes gives NULL and
 *  success, and freeing NULL succeeds. Freeing a pointer twice, or one that is not the start of a
 *  live block, is #GPUMEM_ERROR_INVALID_ARGUMENT. In a free, NULL and #GPUMEM_STREAM_PER_THREAD
 *  mean those streams of the block's device.
 *  @{ */

/** Where a block lives: a value of ::gpumem_kind. */
typedef int32_t gpumem_kind_t;

/** The values of ::gpumem_kind_t. */
enum gpumem_kind {
  GPUMEM_KIND_DEVICE = 0,  /**< On the device; the host cannot touch it. */
  GPUMEM_KIND_PINNED = 1,  /**< On the host, page-locked; kernels can reach it too. */
  GPUMEM_KIND_MANAGED = 2, /**< Valid on both; the driver moves its pages. */
  GPUMEM_KIND_PAGEABLE = 3 /**< Ordinary host memory. Only ever reported, never allocated. */
};

/** Bits of gpumem_request_t::flags. */
enum gpumem_request_flag {
  GPUMEM_REQUEST_SYNC = 1,     /**< Ready for any stream, as from gpumem_malloc_sync(). */
  GPUMEM_REQUEST_NO_WAIT = 2,  /**< Fail rather than wait for pending frees or evict a region. */
  GPUMEM_REQUEST_SHAREABLE = 4 /**< A device block that gpumem_export() accepts. */
};

/** Device memory that can leave for the host and come back; gpumem/region.h has its calls. */
typedef struct gpumem_region_st* gpumem_region_t;

/** What gpumem_malloc_ex() is asked for. */
typedef struct gpumem_request_t {
  size_t struct_size;     /**< `sizeof(gpumem_request_t)`. */
  size_t bytes;           /**< The size. */
  gpumem_stream_t stream; /**< The stream that the block is ready for. */
  gpumem_kind_t kind;     /**< By default #GPUMEM_KIND_DEVICE. */
  int32_t on_device;      /**< #GPUMEM_DEVICE(n): whose default stream `stream` names. */
  size_t alignment;       /**< A power of two up to 2 MiB; by default 256. */
  size_t max_bytes;       /**< If set, a growable device block: gpumem_realloc() takes it up to
                               this size at a fixed address. `bytes` may then be zero. */
  uint64_t flags;         /**< Bits of ::gpumem_request_flag. */
  gpumem_region_t region; /**< If set, the acquired region that a plain device block goes in. */
} gpumem_request_t;

/** Allocates device memory that is ready for work on `stream`. Other streams must be ordered
 *  after it, as with `cudaMallocAsync`. */
GPUMEM_EXPORT gpumem_status_t gpumem_malloc(void** out_ptr, size_t bytes, gpumem_stream_t stream);

/** Allocates memory on the current device that is ready for any stream, as `cudaMalloc` does, and
 *  aligned to 512 bytes. However it is freed, it is reused only after the work of all the device's
 * streams. */
GPUMEM_EXPORT gpumem_status_t gpumem_malloc_sync(void** out_ptr, size_t bytes);

/** Allocates any kind of block. The host may use a pinned one at once, and so a managed one with
 *  #GPUMEM_FEATURE_CONCURRENT_MANAGED. */
GPUMEM_EXPORT gpumem_status_t gpumem_malloc_ex(void** out_ptr, const gpumem_request_t* request);

/** gpumem_malloc(), then gpumem_h2d_async() of `src` into the new block. */
GPUMEM_EXPORT gpumem_status_t gpumem_malloc_and_upload(void** out_ptr, const void* src,
                                                       size_t bytes, gpumem_stream_t stream);

/** Resizes the block `*ptr` in the order of `stream`, keeping its kind, its region, its
 *  alignment, its readiness for any stream, and the contents that fit.
 *
 *  The block stays in place when it can; otherwise the old one is freed as by gpumem_free(). Either
 *  way, a later free covers `stream` as it does the allocating stream. The host may use a pinned or
 *  managed block on return. A growable block never moves, and lives on at size zero; for others,
 *  zero frees the block and gives NULL. A NULL `*ptr` allocates device memory. On failure `*ptr`
 *  and its contents are unchanged. */
GPUMEM_EXPORT gpumem_status_t gpumem_realloc(void** ptr, size_t bytes, gpumem_stream_t stream);

/** Frees a block without waiting. It is reused only after the work queued so far on the stream it
 *  was allocated on, on `stream`, and on every recorded use. */
GPUMEM_EXPORT gpumem_status_t gpumem_free(void* ptr, gpumem_stream_t stream);

/** Waits for all of the device's streams and frees the block, as `cudaFree` does. */
GPUMEM_EXPORT gpumem_status_t gpumem_free_sync(void* ptr);

/** Frees a block with no CUDA call and no wait: safe in a destructor, in a stream callback, and
 *  after the allocating stream is gone. The block is reused only after the work queued so far on
 *  that stream, and every recorded use. */
GPUMEM_EXPORT gpumem_status_t gpumem_free_deferred(void* ptr);

/** Keeps the block around `ptr` from reuse until the work queued so far on `stream` is done.
 *
 *  Call it *after* launching work on a stream other than the block's own. gpumem's own copies and
 *  fills do this themselves. */
GPUMEM_EXPORT gpumem_status_t gpumem_record_use(const void* ptr, gpumem_stream_t stream);

/** Has the free of the block around `ptr` cover `stream` as it does the allocating stream: for work
 *  that is not queued yet, such as that of a library to which you lend the block.
 *
 *  No event marks the end of that work, so the freed block stays pending until a later gpumem call
 *  on `stream` or a device-wide wait. Prefer gpumem_record_use() where you can. */
GPUMEM_EXPORT gpumem_status_t gpumem_record_stream(const void* ptr, gpumem_stream_t stream);

/** Returns cached memory of every kind to the driver, until at most `keep_bytes` of each is cached
 *  or the rest shares pages with live blocks. Waits for all of the device's streams. */
GPUMEM_EXPORT gpumem_status_t gpumem_trim(int device, size_t keep_bytes);

/** @}
 *  @name Copies
 *  Each runs after the earlier work on `stream`. Pointers into a block, and memory from other
 *  allocators, are fine. On gpumem's own memory, a range that leaves its block, a freed block and
 *  a wrong direction are #GPUMEM_ERROR_INVALID_ARGUMENT, with nothing queued. So are ranges that
 *  overlap. An `_async` call on pageable memory may block until the stream reaches it.
 *  @{ */

/** Copies from the host to the device, and returns when the copy is complete. */
GPUMEM_EXPORT gpumem_status_t gpumem_h2d(void* dst, const void* src, size_t bytes,
                                         gpumem_stream_t stream);

/** Copies from the device to the host, and returns when the copy is complete. */
GPUMEM_EXPORT gpumem_status_t gpumem_d2h(void* dst, const void* src, size_t bytes,
                                         gpumem_stream_t stream);

/** Copies within or between devices, and returns when the copy is complete. */
GPUMEM_EXPORT gpumem_status_t gpumem_d2d(void* dst, const void* src, size_t bytes,
                                         gpumem_stream_t stream);

/** Queues a copy from the host to the device. A pageable `src` has been read on return; a pinned
 *  or managed one must stay unchanged until the stream has passed the copy. */
GPUMEM_EXPORT gpumem_status_t gpumem_h2d_async(void* dst, const void* src, size_t bytes,
                                               gpumem_stream_t stream);

/** Queues a copy from the device to the host. A pageable `dst` holds the data on return; a pinned
 *  or managed one does once the stream has passed the copy. */
GPUMEM_EXPORT gpumem_status_t gpumem_d2h_async(void* dst, const void* src, size_t bytes,
                                               gpumem_stream_t stream);

/** Queues a copy within or between devices. */
GPUMEM_EXPORT gpumem_status_t gpumem_d2d_async(void* dst, const void* src, size_t bytes,
                                               gpumem_stream_t stream);

/** Queues setting `bytes` of device, pinned or managed memory to the low 8 bits of `byte`. */
GPUMEM_EXPORT gpumem_status_t gpumem_memset_async(void* dst, int byte, size_t bytes,
                                                  gpumem_stream_t stream);

/** Queues filling `bytes` of device, pinned or managed memory with a repeated pattern.
 *
 *  `pattern_bytes` is 1, 2, 4, 8 or 16 and divides `bytes`. `dst` may have any alignment.
 *  `pattern` is host memory, and has been read on return. */
GPUMEM_EXPORT gpumem_status_t gpumem_fill_async(void* dst, const void* pattern,
                                                size_t pattern_bytes, size_t bytes,
                                                gpumem_stream_t stream);

/** @}
 *  @name Plugins
 *  @{ */

/** Every call as a function pointer; gpumem/api.h defines it. */
typedef struct gpumem_api_t gpumem_api_t;

/** The function table, for programs that `dlopen` the library. The first `version` is 1. NULL if
 *  this library is older than the version asked for. */
GPUMEM_EXPORT const gpumem_api_t* gpumem_get_api(uint32_t version);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
