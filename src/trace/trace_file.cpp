#include "trace/trace_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "trace/labels.hpp"
#include "trace/printable.hpp"

namespace gpumem::internal {
namespace {

constexpr size_t kWriteBytes = 256 * KiB;

[[noreturn]] void refuse(gpumem_status_t status, const char* verb, const std::string& path,
                         int error) {
  fail(status, "cannot %s the trace %s: %s", verb, trace::printable(path).c_str(),
       std::generic_category().message(error).c_str());
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

TraceFile::TraceFile(const std::string& wanted_path) : path_(wanted_path) {
  for (int attempt = 1;; ++attempt) {
    fd_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd_ >= 0) break;
    if (errno != EEXIST) refuse(GPUMEM_ERROR_INVALID_ARGUMENT, "create", path_, errno);
    if (struct stat taken{}; stat(wanted_path.c_str(), &taken) == 0 && !S_ISREG(taken.st_mode)) {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "cannot create the trace %s: it is not a regular file",
           trace::printable(wanted_path).c_str());
    }
    path_ = wanted_path + '.' + std::to_string(getpid());
    if (attempt > 1) path_ += '-' + std::to_string(attempt);
  }
  // In place of a closed standard stream, it would get the program's output.
  if (fd_ <= STDERR_FILENO)
    close(std::exchange(fd_, fcntl(fd_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
}

TraceFile::~TraceFile() { close(fd_); }

void TraceFile::begin() {
  const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
  const std::string process =
      bytes_of(trace::Process{monotonic_ns(), static_cast<uint64_t>(unix_time.count()),
                              static_cast<uint32_t>(getpid()), GPUMEM_VERSION}) +
      trace::printable(std::string(program_invocation_short_name).substr(0, trace::kLongestLabel));
  unwritten_ = bytes_of(trace::FileHeader{});
  add_chunk(trace::ChunkType::process, process.data(), process.size());
  write_out();
}

void TraceFile::append(const std::vector<trace::Event>& events) {
  for (const LabelId known = label_count(); written_labels_ < known;) {
    const std::string& text = label_text(++written_labels_);
    add_chunk(trace::ChunkType::label, text.data(), text.size());
  }
  constexpr size_t kPerChunk = trace::kLargestPayload / sizeof(trace::Event);
  for (size_t first = 0; first < events.size(); first += kPerChunk) {
    const size_t count = std::min(kPerChunk, events.size() - first);
    add_chunk(trace::ChunkType::events, &events[first], count * sizeof(trace::Event));
  }
  write_out();
}

void TraceFile::end() {
  const uint64_t now = monotonic_ns();
  add_chunk(trace::ChunkType::end, &now, sizeof now);
  write_out();
}

void TraceFile::add_chunk(trace::ChunkType type, const void* payload, size_t bytes) {
  const auto* const first = static_cast<const char*>(payload);
  unwritten_ += bytes_of(
      trace::ChunkHeader{type, static_cast<uint32_t>(bytes), trace::checksum(type, first, bytes)});
  unwritten_.append(first, bytes);
  if (unwritten_.size() >= kWriteBytes) write_out();
}

void TraceFile::write_out() {
  for (std::string_view rest = unwritten_; !rest.empty();) {
    // A write that starts at this limit raises a signal, which would end the program.
    if (rlimit most{}; getrlimit(RLIMIT_FSIZE, &most) == 0 && written_bytes_ >= most.rlim_cur) {
      refuse(GPUMEM_ERROR_SYSTEM, "write", path_, EFBIG);
    }
    const ssize_t count = write(fd_, rest.data(), rest.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) refuse(GPUMEM_ERROR_SYSTEM, "write", path_, count < 0 ? errno : ENOSPC);
    rest.remove_prefix(static_cast<size_t>(count));
    written_bytes_ += static_cast<uint64_t>(count);
  }
  unwritten_.clear();
}

}  // namespace gpumem::internal
