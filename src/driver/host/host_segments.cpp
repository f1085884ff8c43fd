// A host device's memory: plain, mapped, pinned and managed.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "driver/host/host_context.hpp"
#include "os/file.hpp"
#include "os/os.hpp"

namespace gpumem::internal {
namespace {

// So that no importer can shrink the memory under the others. It also marks a block as ours.
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

int duplicate(int fd) {
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy < 0)
    fail(GPUMEM_ERROR_SYSTEM, "duplicating a descriptor failed: %s", std::strerror(errno));
  return copy;
}

int create_shareable(size_t bytes) {
  const int fd = memfd_create("gpumem", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  Cleanup undo([&] { fd >= 0 && close(fd); });
  if (fd < 0 || ftruncate(fd, static_cast<off_t>(bytes)) || fcntl(fd, F_ADD_SEALS, kSeals)) {
    fail(GPUMEM_ERROR_SYSTEM, "creating shareable memory failed: %s", std::strerror(errno));
  }
  undo.dismiss();
  return fd;
}

}  // namespace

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
  return memory_.map(range, bytes, shareable ? create_shareable(bytes) : -1, false);
}

bool HostContext::map_again(Address page, size_t bytes, Address second) {
  begin_call();
  return memory_.map_again(page, bytes, second);
}

void HostContext::map_import(Address range, size_t bytes, int fd) {
  begin_call();
  struct stat file {};
  if (fstat(fd, &file) || fcntl(fd, F_GET_SEALS) != kSeals) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "descriptor %d is not an exported block", fd);
  }
  if (static_cast<size_t>(file.st_size) != bytes) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the size is not that of the exported block");
  }
  if (!memory_.map(range, bytes, duplicate(fd), true)) throw std::bad_alloc();
}

void HostContext::unmap(Address range, size_t /*bytes*/) noexcept { memory_.unmap(range); }

int HostContext::export_mapping(Address range) {
  begin_call();
  require_spare_descriptor();
  return duplicate(memory_.descriptor_of(range));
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
