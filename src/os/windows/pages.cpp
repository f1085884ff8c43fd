// Pages of host memory.
#include <windows.h>

#include "os/os.hpp"

namespace gpumem::internal {

// A reservation can only be released whole, so the aligned part keeps its margins.
Address reserve_pages(size_t bytes) noexcept {
  const void* const range = VirtualAlloc(nullptr, bytes + kHugePage, MEM_RESERVE, PAGE_NOACCESS);
  return round_up(address_of(range), kHugePage);
}

bool open_pages(Address pages, size_t bytes) noexcept {
  return VirtualAlloc(pointer_to(pages), bytes, MEM_COMMIT, PAGE_READWRITE);
}

void close_pages(Address pages, size_t bytes) noexcept {
  VirtualFree(pointer_to(pages), bytes, MEM_DECOMMIT);
}

void release_pages(Address pages, size_t /*bytes*/) noexcept {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(pointer_to(pages), &region, sizeof region);
  VirtualFree(region.AllocationBase, 0, MEM_RELEASE);
}

// Large pages take a privilege that ordinary programs lack.
void prefer_huge_pages(Address /*pages*/, size_t /*bytes*/) noexcept {}

Address allocate_pages_to_pin(size_t bytes) noexcept {
  const Address pages = reserve_pages(bytes);
  if (!pages || open_pages(pages, bytes)) return pages;
  release_pages(pages, bytes);
  return 0;
}

Protection weakest_protection(Span range) {
  constexpr DWORD kWritable =
      PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
  while (!range.is_empty()) {
    MEMORY_BASIC_INFORMATION region{};
    VirtualQuery(pointer_to(range.begin), &region, sizeof region);
    if (region.State != MEM_COMMIT || region.Protect == PAGE_NOACCESS) return Protection::absent;
    if (!(region.Protect & kWritable)) return Protection::read_only;
    range.begin = address_of(region.BaseAddress) + region.RegionSize;
  }
  return Protection::writable;
}

}  // namespace gpumem::internal
