/** @file
 *  Copies between the device and files that are named by a path. Each is complete on return. */
#ifndef GPUMEM_CPP_FILE_HPP
#define GPUMEM_CPP_FILE_HPP

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <system_error>

#include "buffer.hpp"
#include "stdio_file.hpp"

namespace gpumem {

/** The type of every path parameter: a C string, a `std::string` or a `std::filesystem::path`. On
 *  Windows the text is UTF-8, so pass such a path's `u8string()`. */
class path_view {
 public:
  /** Views `text`. */
  path_view(const char* text) noexcept : text_(text ? text : "") {}

  /** Views the text of `path`. */
  template <class Path, class = decltype(std::declval<const Path&>().c_str())>
  path_view(const Path& path) noexcept : text_(path.c_str()) {}

  /** The text. */
  const char* c_str() const noexcept { return text_; }

 private:
  const char* text_;
};

namespace detail {

class open_file {
 public:
  open_file(path_view path, bool is_for_writing)
      : path_(path), file_(open_binary(path.c_str(), is_for_writing)) {
    if (!file_) refuse("open");
  }

  gpumem_file_t handle() const noexcept { return handle_of(file_.get()); }

  std::uint64_t size() const {
    const std::int64_t end = seek_to_end(file_.get());
    if (end < 0) refuse("find the size of");
    return static_cast<std::uint64_t>(end);
  }

  void require_ok(gpumem_status_t status) const {
    if (status != GPUMEM_OK) fail(status, "%s (%s)", api().gpumem_last_error(), path_.c_str());
  }

  // Some file systems report a failed write only now.
  void close() {
    if (std::fclose(file_.release()) != 0) refuse("close");
  }

 private:
  struct closer {
    void operator()(std::FILE* file) const noexcept { (void)std::fclose(file); }
  };

  [[noreturn]] void refuse(const char* doing) const {
    fail(GPUMEM_ERROR_SYSTEM, "gpumem: cannot %s %s: %s", doing, path_.c_str(),
         std::generic_category().message(errno).c_str());
  }

  path_view path_;
  std::unique_ptr<std::FILE, closer> file_;
};

}  // namespace detail

/** Reads `count` elements into `dst`, from byte `offset` of a file. */
template <class T>
void read_file(T* dst, path_view path, std::uint64_t offset, std::size_t count,
               stream_view on = {}) {
  const detail::open_file file(path, /*is_for_writing=*/false);
  file.require_ok(
      api().gpumem_read_file(dst, file.handle(), offset, detail::bytes_of<T>(count), on));
}

/** Fills a buffer or a vector from byte `offset` of a file. It runs after the work on `on`, or else
 *  on the owner's stream. */
template <class T, memory_kind Kind>
void read_file(elements<T, Kind>& dst, path_view path, std::uint64_t offset, stream_view on = {}) {
  static_assert(Kind != memory_kind::pinned, "the host can read a file into pinned memory itself");
  detail::stream_choice_for work(dst, on);
  gpumem::read_file(dst.data(), path, offset, dst.size(), work.stream());
}

/** The same for a slice. */
template <class T, memory_kind Kind>
void read_file(buffer_slice<T, Kind>&& dst, path_view path, std::uint64_t offset,
               stream_view on = {}) {
  gpumem::read_file(dst, path, offset, on);
}

/** A whole file as a new buffer, made with `on`. Throws unless it is a whole number of elements. */
template <class T>
GPUMEM_NODISCARD buffer<T> read_file(path_view path, stream_view on = {}) {
  const detail::open_file file(path, /*is_for_writing=*/false);
  const std::size_t bytes = file.size();
  const std::size_t each = detail::bytes_of<T>(1);
  // A directory opens, and claims a size. Reading nothing from it says what is wrong.
  file.require_ok(api().gpumem_read_file(nullptr, file.handle(), 0, 0, on));
  if (bytes % each != 0) {
    detail::fail(GPUMEM_ERROR_INVALID_ARGUMENT,
                 "gpumem: the %zu bytes of %s are no whole number of elements of %zu", bytes,
                 path.c_str(), each);
  }
  buffer<T> contents(bytes / each, on);
  file.require_ok(api().gpumem_read_file(contents.data(), file.handle(), 0, bytes, on));
  return contents;
}

/** Creates or empties a file, and writes `count` elements from `src` to it. */
template <class T>
void write_file(path_view path, const T* src, std::size_t count, stream_view on = {}) {
  // A stale pointer or a released region must not cost the file its contents, so a copy comes
  // first.
  if (count != 0) (void)gpumem::download_value(src + (count - 1), on);
  detail::open_file file(path, /*is_for_writing=*/true);
  file.require_ok(api().gpumem_write_file(file.handle(), 0, src, detail::bytes_of<T>(count), on));
  file.close();
}

/** Creates or empties a file, and writes a buffer, a vector or a slice to it. It runs after the
 * work on `on`, or else on the owner's stream. */
template <class T, memory_kind Kind>
void write_file(path_view path, const elements<T, Kind>& src, stream_view on = {}) {
  static_assert(Kind != memory_kind::pinned, "the host can write pinned memory to a file itself");
  detail::stream_choice_for work(src, on);
  gpumem::write_file(path, src.data(), src.size(), work.stream());
}

}  // namespace gpumem

#endif
