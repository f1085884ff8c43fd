// What the system refuses, and how gpumem names the cause.
#include <sys/mman.h>
#include <sys/resource.h>

#include "support/helpers.hpp"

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
