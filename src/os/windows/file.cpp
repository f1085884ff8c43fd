#include "os/file.hpp"

#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>

#include "base/assert.hpp"
#include "os/windows/text.hpp"

namespace gpumem::internal {
namespace {

[[noreturn]] void refuse_handle(HANDLE handle, const char* cause) {
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "handle %p %s; 0 bytes done", handle, cause);
}

// Complete on return, also for a handle that is open for overlapped I/O.
File::Outcome transfer_once(HANDLE handle, File::Use use, uint64_t offset, void* memory,
                            DWORD bytes) {
  OVERLAPPED request{};
  request.Offset = static_cast<DWORD>(offset);
  request.OffsetHigh = static_cast<DWORD>(offset >> 32);
  HANDLE const event = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  // The lowest bit keeps the result off a completion port of the application's.
  request.hEvent = pointer_to(address_of(event) | 1);
  DWORD done = 0;
  const bool has_worked =
      event &&
      ((use == File::Use::read ? ReadFile(handle, memory, bytes, &done, &request)
                               : WriteFile(handle, memory, bytes, &done, &request)) ||
       (GetLastError() == ERROR_IO_PENDING && GetOverlappedResult(handle, &request, &done, TRUE)));
  const DWORD error = has_worked ? 0 : GetLastError();
  CloseHandle(event);
  return {done, error == ERROR_HANDLE_EOF ? 0 : static_cast<int>(error)};
}

}  // namespace

File::File(gpumem_file_t handle, Use use) : handle_(handle), use_(use) {
  const DWORD type = handle == INVALID_HANDLE_VALUE ? FILE_TYPE_UNKNOWN : GetFileType(handle);
  if (type == FILE_TYPE_UNKNOWN) refuse_handle(handle, "is not open");
  if (type != FILE_TYPE_DISK)
    refuse_handle(handle, "is a pipe, a socket or a console, which has no offsets");
  LARGE_INTEGER figure{};
  SetFilePointerEx(handle, {}, &figure, FILE_CURRENT);
  position_ = figure.QuadPart;
  if (transfer_once(handle, use, static_cast<uint64_t>(position_), &figure, 0).error ==
      ERROR_ACCESS_DENIED)
    refuse_handle(handle, use == Use::read ? "is not open for reading" : "is not open for writing");
  if (use == Use::read && GetFileSizeEx(handle, &figure))
    end_ = static_cast<uint64_t>(figure.QuadPart);
}

File::~File() {
  LARGE_INTEGER position{};
  position.QuadPart = position_;
  SetFilePointerEx(handle_, position, nullptr, FILE_BEGIN);
}

// No file counts as direct here.
void File::prepare_for_ragged_ends() {}

File::Outcome File::transfer(uint64_t offset, Address memory, size_t bytes) const noexcept {
  GPUMEM_ASSERT(bytes <= MAXDWORD);
  return transfer_once(handle_, use_, offset, pointer_to(memory), static_cast<DWORD>(bytes));
}

NewFile::~NewFile() {
  if (fd_ >= 0) _close(fd_);
}

std::error_code NewFile::create(const std::string& path) {
  const int flags = _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT;
  fd_ = _wopen(std::filesystem::u8path(path).c_str(), flags, _S_IREAD | _S_IWRITE);
  return {fd_ < 0 ? errno : 0, std::generic_category()};
}

std::error_code NewFile::append(std::string_view bytes) {
  const int count = _write(fd_, bytes.data(), static_cast<unsigned>(bytes.size()));
  if (count == static_cast<int>(bytes.size())) return {};
  return {count < 0 ? errno : ENOSPC, std::generic_category()};
}

}  // namespace gpumem::internal
