/** @file
 *  Internal: the calls on a `FILE` that each system spells in its own way. */
#ifndef GPUMEM_CPP_STDIO_FILE_HPP
#define GPUMEM_CPP_STDIO_FILE_HPP

#include <cstdint>
#include <cstdio>
#include <string>

#include "../file.h"

#ifdef _WIN32
#include <io.h>

// As windows.h declares it, without that header's macros.
extern "C" __declspec(dllimport) int __stdcall MultiByteToWideChar(unsigned, unsigned long,
                                                                   const char*, int, wchar_t*, int);
#endif

namespace gpumem {
namespace detail {

#ifdef _WIN32

inline std::FILE* open_binary(const char* path, bool is_for_writing) {
  const unsigned utf_8 = 65001;
  std::wstring wide(std::char_traits<char>::length(path) + 1, L'\0');
  MultiByteToWideChar(utf_8, 0, path, -1, &wide[0], static_cast<int>(wide.size()));
  return _wfopen(wide.c_str(), is_for_writing ? L"wbN" : L"rbN");
}

inline gpumem_file_t handle_of(std::FILE* file) noexcept {
  return reinterpret_cast<gpumem_file_t>(_get_osfhandle(_fileno(file)));
}

inline std::int64_t seek_to_end(std::FILE* file) noexcept {
  return _lseeki64(_fileno(file), 0, SEEK_END);
}

#else

inline std::FILE* open_binary(const char* path, bool is_for_writing) {
  return std::fopen(path, is_for_writing ? "wbe" : "rbe");
}

inline gpumem_file_t handle_of(std::FILE* file) noexcept { return fileno(file); }

inline std::int64_t seek_to_end(std::FILE* file) noexcept {
  return fseeko(file, 0, SEEK_END) == 0 ? ftello(file) : -1;
}

#endif

}  // namespace detail
}  // namespace gpumem

#endif
