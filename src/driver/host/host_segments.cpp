// A host device's memory: plain, mapped, pinned and managed.
#include "driver/host/host_context.hpp"
#include "os/os.hpp"
#include "os/shared_memory.hpp"

namespace gpumem::internal {

MemoryInfo HostContext::memory_info() {
  begin_call();
  return memory_.info(device());
}

Address HostContext::allocate(Kind kind, size_t bytes) {
  begin_call();
  const bool is_visible = kind != GPUMEM_KIND_DEVICE;
  const Address memory = is_visible ? reserve_pages(bytes) : memory_.reserve(bytes, device());
  if (!memory) return 0;
  Cleanup undo([&] { is_visible ? release_pages(memory, bytes) : memory_.unreserve(memory); });
  if (!(is_visible ? open_pages(memory, bytes) : memory_.map(memory, bytes, -1, false))) return 0;
  if (is_visible) memory_.add_visible(memory, bytes, kind, device());
  undo.dismiss();
  return memory;
}

void HostContext::deallocate(Kind kind, Address memory) noexcept {
  if (kind == GPUMEM_KIND_DEVICE) {
    memory_.unmap(memory);
    memory_.unreserve(memory);
  } else {
    const size_t bytes = memory_.describe(memory).bytes;
    memory_.remove_visible(memory);
    release_pages(memory, bytes);
  }
}

Address HostContext::reserve(size_t bytes) {
  begin_call();
  return memory_.reserve(bytes, device());
}

void HostContext::unreserve(Address range, size_t /*bytes*/) noexcept { memory_.unreserve(range); }

bool HostContext::map(Address range, size_t bytes, bool shareable) {
  begin_call();
  return memory_.map(range, bytes, shareable ? create_shared_memory(bytes) : -1, false);
}

bool HostContext::map_again(Address page, size_t bytes, Address second) {
  begin_call();
  return memory_.map_again(page, bytes, second);
}

void HostContext::map_import(Address range, size_t bytes, int fd) {
  begin_call();
  const size_t exported_bytes = shared_memory_bytes(fd);
  if (exported_bytes == 0) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "descriptor %d is not an exported block", fd);
  }
  if (exported_bytes != bytes) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the size is not that of the exported block");
  }
  if (!memory_.map(range, bytes, duplicate_descriptor(fd), true)) throw std::bad_alloc();
}

void HostContext::unmap(Address range, size_t /*bytes*/) noexcept { memory_.unmap(range); }

int HostContext::export_mapping(Address range) {
  begin_call();
  return duplicate_descriptor(memory_.descriptor_of(range));
}

Address HostContext::pin(Address host, size_t bytes) {
  begin_call();
  require_pinnable({host, host + bytes});
  memory_.add_visible(host, bytes, GPUMEM_KIND_PINNED, device());
  return host;
}

void HostContext::unpin(Address host) noexcept { memory_.remove_visible(host); }

// The host and these devices share their pages, so there is nowhere to move them to.
void HostContext::prefetch(Address /*managed*/, size_t /*bytes*/, int /*device*/,
                           Stream /*stream*/) {
  begin_call();
}

void HostContext::advise(Address /*managed*/, size_t /*bytes*/, gpumem_advice_t /*advice*/,
                         int /*device*/) {
  begin_call();
}

}  // namespace gpumem::internal
