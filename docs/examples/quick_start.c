/* Uploads a file, or a built-in sample, downloads it again and compares the bytes.
 * Usage: quick_start [FILE] */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier): asks for clock_gettime */

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <gpumem/check.h>
#include <gpumem/gpumem.h>

typedef struct {
  unsigned char* data;
  size_t size;
} bytes_t;

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Reads to the end rather than asking for the size, so that a pipe works too. */
static int read_file(const char* path, bytes_t* bytes) {
  FILE* file = fopen(path, "rb");
  size_t capacity = 0;
  int failed = !file;
  while (!failed && bytes->size == capacity) {
    unsigned char* larger = realloc(bytes->data, capacity = 2 * capacity + 4096);
    if (larger) {
      bytes->data = larger;
      bytes->size += fread(larger + bytes->size, 1, capacity - bytes->size, file);
    }
    failed = !larger || ferror(file);
  }
  if (failed) perror(path);
  if (file) fclose(file);
  return failed;
}

static int make_sample(bytes_t* bytes) {
  bytes->size = (size_t)256 << 20;
  bytes->data = malloc(bytes->size);
  if (!bytes->data) perror("sample");
  for (size_t i = 0; bytes->data && i < bytes->size; ++i) {
    bytes->data[i] = (unsigned char)(i * 2654435761U >> 24);
  }
  return !bytes->data;
}

static int round_trip(bytes_t sent, unsigned char* received, int is_reported) {
  gpumem_stream_t stream = NULL;
  void* device = NULL;
  int failed = GPUMEM_CHECK(gpumem_stream_create(&stream, NULL)) ||
               GPUMEM_CHECK(gpumem_malloc(&device, sent.size, stream));
  const double start = seconds_now();
  failed = failed || GPUMEM_CHECK(gpumem_h2d(device, sent.data, sent.size, stream));
  const double uploaded = seconds_now();
  failed = failed || GPUMEM_CHECK(gpumem_d2h(received, device, sent.size, stream));
  const double downloaded = seconds_now();
  failed |= GPUMEM_CHECK(gpumem_free(device, stream));
  failed |= GPUMEM_CHECK(gpumem_stream_destroy(stream));
  if (failed) return 1;

  if (memcmp(sent.data, received, sent.size) != 0) {
    fprintf(stderr, "the downloaded bytes differ from the uploaded ones\n");
    return 1;
  }
  if (is_reported) {
    printf("verified: %zu bytes\n", sent.size);
    printf("upload:   %.2f GB/s\n", (double)sent.size / (uploaded - start) / 1e9);
    printf("download: %.2f GB/s\n", (double)sent.size / (downloaded - uploaded) / 1e9);
  }
  return 0;
}

int main(int argc, char** argv) {
  if (argc > 2) {
    fprintf(stderr, "usage: %s [FILE]\n", argv[0]);
    return 2;
  }
  gpumem_device_properties_t device = {.struct_size = sizeof device};
  if (GPUMEM_CHECK(gpumem_get_device_properties(&device, GPUMEM_CURRENT_DEVICE))) return 1;
  printf("back end: %s (%s)\n%s", device.backend, device.name, device.fallbacks);

  bytes_t sent = {NULL, 0};
  int failed = argc == 2 ? read_file(argv[1], &sent) : make_sample(&sent);
  unsigned char* received = failed ? NULL : malloc(sent.size + 1);
  if (!failed && !received) perror("download buffer");
  /* The first trip pays for the context, the staging memory and the buffer's page faults. */
  failed = !received || round_trip(sent, received, 0) ||
           round_trip(sent, memset(received, 0, sent.size), 1);
  free(received);
  free(sent.data);
  return failed;
}
