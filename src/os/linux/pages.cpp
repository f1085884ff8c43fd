// Pages of host memory.
#include <sys/mman.h>

#include <fstream>

#include "os/os.hpp"

namespace gpumem::internal {
namespace {

constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

}  // namespace

Address reserve_pages(size_t bytes) noexcept {
  void* const mapping = mmap(nullptr, bytes + kHugePage, PROT_NONE, kAnonymous, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  const Address start = address_of(mapping);
  const Address aligned = round_up(start, kHugePage);
  if (aligned > start) munmap(mapping, aligned - start);
  munmap(pointer_to(aligned + bytes), start + kHugePage - aligned);
  return aligned;
}

bool open_pages(Address pages, size_t bytes) noexcept {
  return mprotect(pointer_to(pages), bytes, PROT_READ | PROT_WRITE) == 0;
}

void close_pages(Address pages, size_t bytes) noexcept {
  (void)mmap(pointer_to(pages), bytes, PROT_NONE, kAnonymous | MAP_FIXED, -1, 0);
}

void release_pages(Address pages, size_t bytes) noexcept { munmap(pointer_to(pages), bytes); }

void prefer_huge_pages(Address pages, size_t bytes) noexcept {
  madvise(pointer_to(pages), bytes, MADV_HUGEPAGE);
}

Address allocate_pages_to_pin(size_t bytes) noexcept {
  const Address pages = reserve_pages(bytes);
  if (!pages) return 0;
  if (!open_pages(pages, bytes)) {
    release_pages(pages, bytes);
    return 0;
  }
  prefer_huge_pages(pages, bytes);
  // After a fork, copy-on-write could move the parent off the pages that the device knows.
  madvise(pointer_to(pages), bytes, MADV_DONTFORK);
  return pages;
}

Protection weakest_protection(Span range) {
  // Each line is "begin-end rwxp ...", in the order of the addresses.
  std::ifstream mappings("/proc/self/maps");
  if (!mappings) return Protection::writable;
  // Or a lack of memory would be taken for the end of the list.
  mappings.exceptions(std::ios::badbit);
  Span mapping{};
  char dash = 0;
  for (std::string rights, rest; !range.is_empty(); std::getline(mappings, rest)) {
    if (!(mappings >> std::hex >> mapping.begin >> dash >> mapping.end >> rights) ||
        mapping.begin > range.begin)
      return Protection::absent;
    if (mapping.end <= range.begin) continue;
    if (rights[1] != 'w') return rights[0] == 'r' ? Protection::read_only : Protection::absent;
    range.begin = mapping.end;
  }
  return Protection::writable;
}

}  // namespace gpumem::internal
