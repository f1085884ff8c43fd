// What the system refuses, and how gpumem names the cause.
#include <sys/mman.h>
#include <sys/resource.h>

#include <fstream>

#include "support/own_region.hpp"

using namespace test;

CONTRACT_TEST("memory that cannot be pinned is refused with its cause", "[kinds]") {
  char* const pages = static_cast<char*>(
      mmap(nullptr, 3 * MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + MiB, MiB, PROT_READ) == 0);
  REQUIRE(mprotect(pages + 2 * MiB, MiB, PROT_NONE) == 0);
  CHECK_INVALID(gpumem_pin(pages, 2 * MiB), "read-only");
  CHECK_INVALID(gpumem_pin(pages + 2 * MiB, MiB), "not mapped");
  ok(gpumem_pin(pages, MiB));
  ok(gpumem_unpin(pages));
  munmap(pages, 3 * MiB);
}

CONTRACT_TEST("an export at the limit of open files says so", "[process]") {
  if (kIsSanitized) SKIP("UBSan opens a pipe to check an exception's type");
  void* const block = allocate(request(MiB, stream, GPUMEM_KIND_DEVICE, GPUMEM_REQUEST_SHAREABLE));
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0);
  const rlimit none{0, before.rlim_max};
  int fd = -1;
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  const gpumem_status_t status = gpumem_export(&fd, block);
  REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0);
  CHECK_REFUSED(status, GPUMEM_ERROR_SYSTEM, "limit on open files");
  ok(gpumem_free(block, stream));
}

TEST_CASE("a region stays intact if the host has no room for it", "[region][native]") {
  if (kIsSanitized) SKIP("a sanitizer needs more address space than this leaves");
  if (ran_in_own_process()) return;
  const OwnStream stream;
  const OwnRegion region;
  void* const block = region.fill(256 * MiB, 1, stream, KiB);
  ok(gpumem_set_limit(0, 256 * MiB));
  // This reserves the addresses that the request below needs.
  region.acquire(stream);
  CHECK(try_allocate(200 * MiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  region.release(stream);

  // There is room for the first of its four pages alone.
  size_t pages_in_use = 0;
  std::ifstream("/proc/self/statm") >> pages_in_use;
  rlimit room{pages_in_use * 4 * KiB + 100 * MiB, RLIM_INFINITY};
  REQUIRE(setrlimit(RLIMIT_AS, &room) == 0);
  CHECK_REFUSED(gpumem_region_evict(region), GPUMEM_ERROR_OUT_OF_MEMORY, "host has no room");
  CHECK_REFUSED(try_allocate(200 * MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "host has no room");
  room.rlim_cur = RLIM_INFINITY;
  REQUIRE(setrlimit(RLIMIT_AS, &room) == 0);
  CHECK(region.is_whole());
  CHECK(stats(GPUMEM_KIND_PINNED).live_bytes == 0);
  CHECK(region.holds(block, 1, KiB, stream));
}
