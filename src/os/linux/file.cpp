#include "os/file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace gpumem::internal {
namespace {

[[noreturn]] void refuse_descriptor(int fd, const char* cause) {
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "descriptor %d %s; 0 bytes done", fd, cause);
}

}  // namespace

File::File(gpumem_file_t handle, Use use) : handle_(handle), use_(use) {
  struct stat facts {};
  const int flags = fcntl(handle, F_GETFL);
  if (flags < 0 || fstat(handle, &facts) != 0) refuse_descriptor(handle, "is not open");
  if (S_ISDIR(facts.st_mode)) refuse_descriptor(handle, "is a directory");
  if (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode))
    refuse_descriptor(handle, "is a pipe or a socket, which has no offsets");
  const int mode = flags & O_ACCMODE;
  if (flags & O_PATH || mode == (use == Use::read ? O_WRONLY : O_RDONLY))
    refuse_descriptor(handle,
                      use == Use::read ? "is not open for reading" : "is not open for writing");
  if (use == Use::write && flags & O_APPEND)
    refuse_descriptor(handle, "is in append mode, which ignores offsets");
  is_direct_ = flags & O_DIRECT;
  if (!S_ISREG(facts.st_mode)) return;
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  end_ = use == Use::read ? static_cast<uint64_t>(facts.st_size) : limit.rlim_cur;
}

File::~File() {
  if (cached_fd_ >= 0) close(cached_fd_);
}

void File::prepare_for_ragged_ends() {
  if (cached_fd_ >= 0) return;
  // Changing the flags of the caller's descriptor instead would affect its other users.
  const std::string path = "/proc/self/fd/" + std::to_string(handle_);
  cached_fd_ = open(path.c_str(), (use_ == Use::read ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
  if (cached_fd_ >= 0) return;
  fail(GPUMEM_ERROR_SYSTEM,
       "a range that is not aligned to 4 KiB needs the file without O_DIRECT, but opening it again "
       "failed: %s; 0 bytes done",
       std::generic_category().message(errno).c_str());
}

File::Outcome File::transfer(uint64_t offset, Address memory, size_t bytes) const noexcept {
  const int fd = is_direct_ && (offset | memory | bytes) % kDirectAlignment ? cached_fd_ : handle_;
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

NewFile::~NewFile() {
  if (fd_ >= 0) close(fd_);
}

std::error_code NewFile::create(const std::string& path) {
  fd_ = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd_ < 0) return {errno, std::generic_category()};
  // In place of a closed standard stream, it would get the program's output.
  if (fd_ <= STDERR_FILENO)
    close(std::exchange(fd_, fcntl(fd_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
  return {};
}

std::error_code NewFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    // A write that starts at this limit raises a signal, which would end the program.
    if (rlimit most{}; getrlimit(RLIMIT_FSIZE, &most) == 0 && written_bytes_ >= most.rlim_cur)
      return make_error_code(std::errc::file_too_large);
    const ssize_t count = write(fd_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return {count < 0 ? errno : ENOSPC, std::generic_category()};
    bytes.remove_prefix(static_cast<size_t>(count));
    written_bytes_ += static_cast<uint64_t>(count);
  }
  return {};
}

}  // namespace gpumem::internal
