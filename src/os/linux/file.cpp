#include "os/file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <system_error>

namespace gpumem::internal {
namespace {

std::string text_of_error(int error) { return std::generic_category().message(error); }

[[noreturn]] void refuse_descriptor(int fd, const char* cause) {
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "descriptor %d %s; 0 bytes done", fd, cause);
}

}  // namespace

void require_spare_descriptor() {
  const int fd = open("/", O_PATH | O_CLOEXEC);
  if (fd >= 0) close(fd);
  if (fd >= 0 || (errno != EMFILE && errno != ENFILE)) return;
  fail(GPUMEM_ERROR_SYSTEM, "the limit on open files is reached; close some, or raise ulimit -n");
}

File::File(int fd, Use use) : fd_(fd), use_(use) {
  struct stat facts {};
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || fstat(fd, &facts) != 0) refuse_descriptor(fd, "is not open");
  if (S_ISDIR(facts.st_mode)) refuse_descriptor(fd, "is a directory");
  if (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode))
    refuse_descriptor(fd, "is a pipe or a socket, which has no offsets");
  const int mode = flags & O_ACCMODE;
  if (flags & O_PATH || mode == (use == Use::read ? O_WRONLY : O_RDONLY))
    refuse_descriptor(fd, use == Use::read ? "is not open for reading" : "is not open for writing");
  if (use == Use::write && flags & O_APPEND)
    refuse_descriptor(fd, "is in append mode, which ignores offsets");
  is_direct_ = flags & O_DIRECT;
  if (!S_ISREG(facts.st_mode)) return;
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  end_ = use == Use::read ? static_cast<uint64_t>(facts.st_size) : limit.rlim_cur;
}

File::~File() {
  if (cached_fd_ >= 0) close(cached_fd_);
}

void File::prepare_for(uint64_t offset, size_t bytes) {
  const uint64_t end = checked_sum(offset, bytes, "the file's range");
  if (end > end_ && use_ == Use::read) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "%zu bytes at offset %" PRIu64 " overrun a file of %" PRIu64 " bytes; 0 bytes done", bytes,
         offset, end_);
  }
  // The system would answer with SIGXFSZ.
  if (end > std::min<uint64_t>(end_, INT64_MAX)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "%zu bytes at offset %" PRIu64 " exceed the limit on a file's size; 0 bytes done", bytes,
         offset);
  }
  if (!is_direct_ || cached_fd_ >= 0 || (offset | end) % kDirectAlignment == 0) return;
  // Changing the flags of the caller's descriptor instead would affect its other users.
  const std::string path = "/proc/self/fd/" + std::to_string(fd_);
  cached_fd_ = open(path.c_str(), (use_ == Use::read ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
  if (cached_fd_ >= 0) return;
  fail(GPUMEM_ERROR_SYSTEM,
       "a range that is not aligned to 4 KiB needs the file without O_DIRECT, but opening it again "
       "failed: %s; 0 bytes done",
       text_of_error(errno).c_str());
}

File::Outcome File::transfer(uint64_t offset, Address memory, size_t bytes) const noexcept {
  const int fd = is_direct_ && (offset | memory | bytes) % kDirectAlignment ? cached_fd_ : fd_;
  size_t done = 0;
  while (done < bytes) {
    char* const place = pointer_to(memory + done);
    const auto position = static_cast<off_t>(offset + done);
    const ssize_t count = use_ == Use::read ? pread(fd, place, bytes - done, position)
                                            : pwrite(fd, place, bytes - done, position);
    if (count > 0) {
      done += static_cast<size_t>(count);
    } else if (count == 0 || errno != EINTR) {
      return {done, count == 0 ? 0 : errno};
    }
  }
  return {done, 0};
}

void File::report(int error, uint64_t offset, size_t bytes_done) const {
  if (error == 0 && use_ == Use::read) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the file ended before offset %" PRIu64 "; %zu bytes done",
         offset + 1, bytes_done);
  }
  fail(GPUMEM_ERROR_SYSTEM, "%s at offset %" PRIu64 " failed: %s; %zu bytes done",
       use_ == Use::read ? "reading" : "writing", offset,
       text_of_error(error ? error : ENOSPC).c_str(), bytes_done);
}

}  // namespace gpumem::internal
