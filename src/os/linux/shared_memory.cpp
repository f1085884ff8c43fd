#include "os/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace gpumem::internal {
namespace {

// So that no importer can shrink the memory under the others. It also marks the memory as ours.
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

}  // namespace

const bool kSharesByDescriptor = true;

int create_shared_memory(size_t bytes) {
  const int fd = memfd_create("gpumem", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  Cleanup undo([&] { fd >= 0 && close(fd); });
  if (fd < 0 || ftruncate(fd, static_cast<off_t>(bytes)) || fcntl(fd, F_ADD_SEALS, kSeals)) {
    fail(GPUMEM_ERROR_SYSTEM, "creating shareable memory failed: %s", std::strerror(errno));
  }
  undo.dismiss();
  return fd;
}

size_t shared_memory_bytes(int fd) {
  struct stat file {};
  const bool is_ours = fstat(fd, &file) == 0 && fcntl(fd, F_GET_SEALS) == kSeals;
  return is_ours ? static_cast<size_t>(file.st_size) : 0;
}

bool map_shared_memory(Address pages, size_t bytes, int fd) noexcept {
  return mmap(pointer_to(pages), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) !=
         MAP_FAILED;
}

int duplicate_descriptor(int fd) {
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy >= 0) return copy;
  require_spare_descriptor();
  fail(GPUMEM_ERROR_SYSTEM, "duplicating a descriptor failed: %s", std::strerror(errno));
}

void close_descriptor(int fd) noexcept { close(fd); }

void close_on_exec(int fd) noexcept { fcntl(fd, F_SETFD, FD_CLOEXEC); }

void require_spare_descriptor() {
  const int fd = open("/", O_PATH | O_CLOEXEC);
  if (fd >= 0) close(fd);
  if (fd >= 0 || (errno != EMFILE && errno != ENFILE)) return;
  fail(GPUMEM_ERROR_SYSTEM, "the limit on open files is reached; close some, or raise ulimit -n");
}

}  // namespace gpumem::internal
