/* Uses every public struct at the size that it had in a release. Each ends where a protected page
 * begins, so the program crashes if the library reads or writes one byte too many. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): asks for MAP_ANONYMOUS */

#include <gpumem/loader.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(claim) require(claim, #claim, __LINE__)
#define REQUIRE_OK(call) require((call) == GPUMEM_OK, #call, __LINE__)

/* Declares `name` as a pointer to a guarded struct that is zero apart from its `struct_size`. */
#define GUARDED(type, name)                                                               \
  type* const name = before_guard(sizeof(type)); /* NOLINT(bugprone-macro-parentheses) */ \
  (name)->struct_size = sizeof(type)

enum { block_bytes = 1024 };

static const char label[] = "from 1.0.0";

static void require(int holds, const char* claim, int line) {
  if (holds) return;
  (void)fprintf(stderr, "line %d: %s failed. Last error: %s\n", line, claim, gpumem_last_error());
  exit(1);
}

static void* before_guard(size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* const pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED && mprotect(pages, page, PROT_READ | PROT_WRITE) == 0);
  return pages + page - bytes;
}

static void use_device_properties(void) {
  GUARDED(gpumem_device_properties_t, properties);
  REQUIRE_OK(gpumem_get_device_properties(properties, 0));
  REQUIRE(properties->struct_size == sizeof *properties);
  REQUIRE(strcmp(properties->backend, "host") == 0 || strcmp(properties->backend, "cuda") == 0);
  REQUIRE(properties->total_bytes > 0 && (properties->features & GPUMEM_FEATURE_MANAGED) != 0);
}

static gpumem_stream_t use_stream_options(void) {
  gpumem_stream_t stream = NULL;
  GUARDED(gpumem_stream_options_t, options);
  options->on_device = GPUMEM_DEVICE(999);
  REQUIRE(gpumem_stream_create(&stream, options) == GPUMEM_ERROR_INVALID_ARGUMENT);
  options->on_device = GPUMEM_DEVICE(0);
  options->priority = -1;
  REQUIRE_OK(gpumem_stream_create(&stream, options));
  return stream;
}

static char* use_request(gpumem_stream_t stream) {
  void* block = NULL;
  GUARDED(gpumem_request_t, request);
  request->bytes = block_bytes;
  request->stream = stream;
  request->alignment = 4096;
  /* The refusal of an unknown flag shows that the last field is read. */
  request->flags = (uint64_t)1 << 63;
  REQUIRE(gpumem_malloc_ex(&block, request) != GPUMEM_OK);
  request->flags = GPUMEM_REQUEST_NO_WAIT;
  REQUIRE_OK(gpumem_malloc_ex(&block, request));
  REQUIRE(block && (uintptr_t)block % request->alignment == 0);
  return block;
}

static void use_pointer_info(char* block) {
  GUARDED(gpumem_pointer_info_t, info);
  REQUIRE_OK(gpumem_get_pointer_info(info, block + 1));
  REQUIRE(info->struct_size == sizeof *info);
  REQUIRE(info->kind == GPUMEM_KIND_DEVICE && info->device == 0);
  REQUIRE(info->block == block && info->block_bytes == block_bytes);
  REQUIRE(info->device_ptr == block + 1);
}

static void use_stats(void) {
  GUARDED(gpumem_stats_t, stats);
  REQUIRE_OK(gpumem_get_stats(stats, GPUMEM_KIND_DEVICE, 0));
  REQUIRE(stats->struct_size == sizeof *stats);
  REQUIRE(stats->live_bytes == block_bytes && stats->reserved_bytes >= block_bytes);
  REQUIRE(stats->live_blocks == 1 && stats->allocations == 1);

  const uint64_t waits = stats->device_waits;
  REQUIRE_OK(gpumem_trim(0, 0));
  REQUIRE_OK(gpumem_get_stats(stats, GPUMEM_KIND_DEVICE, 0));
  REQUIRE(stats->device_waits > waits);

  /* A call that fails clears its output, which is another way to write too far. */
  REQUIRE(gpumem_get_stats(stats, GPUMEM_KIND_DEVICE, 999) == GPUMEM_ERROR_INVALID_ARGUMENT);
  REQUIRE(stats->live_bytes == 0 && stats->device_waits == 0);
}

static void use_label_stats(void) {
  GUARDED(gpumem_label_stats_t, stats);
  REQUIRE_OK(gpumem_get_label_stats(stats, label, GPUMEM_KIND_DEVICE, 0));
  REQUIRE(stats->struct_size == sizeof *stats);
  REQUIRE(stats->live_bytes == block_bytes && stats->live_blocks == 1 && stats->allocations == 1);
}

/* Two entries, so that the second is misread if the struct ever grows. */
static void use_copy(char* block, gpumem_stream_t stream) {
  char received[9] = "";
  gpumem_copy_t* const copies = before_guard(2 * sizeof(gpumem_copy_t));
  copies[0] = (gpumem_copy_t){block, "abcd", 4};
  copies[1] = (gpumem_copy_t){block + 4, "efgh", 4};
  REQUIRE_OK(gpumem_copy_batch_async(copies, 2, GPUMEM_H2D, stream));
  copies[0] = (gpumem_copy_t){received + 4, block, 4};
  copies[1] = (gpumem_copy_t){received, block + 4, 4};
  REQUIRE_OK(gpumem_copy_batch(copies, 2, GPUMEM_D2H, stream));
  REQUIRE(strcmp(received, "efghabcd") == 0);
}

static void use_pitched_copy(char* block, gpumem_stream_t stream) {
  char received[] = "............";
  GUARDED(gpumem_pitched_copy_t, box);
  box->width_bytes = box->height = box->depth = 2;
  box->dst = block;
  box->src = "12345678";
  REQUIRE_OK(gpumem_copy_pitched_async(box, GPUMEM_H2D, stream));
  box->dst = received;
  box->dst_pitch = 3;
  box->src = block;
  REQUIRE_OK(gpumem_copy_pitched(box, GPUMEM_D2H, stream));
  REQUIRE(strcmp(received, "12.34.56.78.") == 0);
}

#if GPUMEM_VERSION >= 10100
static void use_region(gpumem_stream_t stream) {
  gpumem_region_t region = NULL;
  GUARDED(gpumem_region_options_t, options);
  options->flags = (uint64_t)1 << 63;
  REQUIRE(gpumem_region_create(&region, options) == GPUMEM_ERROR_INVALID_ARGUMENT);
  options->flags = GPUMEM_REGION_DISCARD;
  REQUIRE_OK(gpumem_region_create(&region, options));
  REQUIRE_OK(gpumem_region_acquire(region, stream));
  GUARDED(gpumem_region_info_t, info);
  REQUIRE_OK(gpumem_region_get_info(info, region));
  REQUIRE(info->struct_size == sizeof *info && info->acquires == 1);
  REQUIRE_OK(gpumem_region_release(region, stream));
  REQUIRE_OK(gpumem_region_destroy(region));
}

static void use_file_ranges(char* block, gpumem_stream_t stream) {
  char received[5] = "";
  FILE* const file = tmpfile();
  REQUIRE(file && fputs("abcd", file) >= 0 && fflush(file) == 0);
  gpumem_file_range_t* const ranges = before_guard(2 * sizeof(gpumem_file_range_t));
  ranges[0] = (gpumem_file_range_t){block, 2, 2};
  ranges[1] = (gpumem_file_range_t){block + 2, 0, 2};
  REQUIRE_OK(gpumem_read_file_ranges(ranges, 2, fileno(file), stream));
  REQUIRE_OK(gpumem_d2h(received, block, 4, stream));
  REQUIRE(strcmp(received, "cdab") == 0 && fclose(file) == 0);
}
#endif

/* These two need no guard: the library owns the table, and never sees a gpumem_library_t. */
static void use_library_and_table(void) {
  const gpumem_library_t library = gpumem_load(NULL, GPUMEM_API_VERSION);
  REQUIRE(library.api && library.api->struct_size >= sizeof(gpumem_api_t));
#define REQUIRE_ENTRY(name) REQUIRE(library.api->name == (name));
  GPUMEM_API_FUNCTIONS(REQUIRE_ENTRY)
}

int main(void) {
  use_library_and_table();
  use_device_properties();
  gpumem_stream_t stream = use_stream_options();
  REQUIRE_OK(gpumem_push_label(label));
  char* const block = use_request(stream);
  REQUIRE_OK(gpumem_pop_label());
  use_stats();
  use_label_stats();
  use_copy(block, stream);
  use_pitched_copy(block, stream);
#if GPUMEM_VERSION >= 10100
  use_region(stream);
  use_file_ranges(block, stream);
#endif
  use_pointer_info(block);
  REQUIRE_OK(gpumem_free(block, stream));
  REQUIRE_OK(gpumem_stream_destroy(stream));
  return 0;
}
