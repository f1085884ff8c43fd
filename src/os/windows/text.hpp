// Windows' header, and the way between its UTF-16 and gpumem's UTF-8.
#pragma once

#include <windows.h>

#include <filesystem>
#include <string>

namespace gpumem::internal {

// Half of a surrogate pair, which a name may hold, becomes the replacement character.
inline std::string narrowed(std::wstring_view text) {
  const int length = static_cast<int>(text.size());
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(static_cast<size_t>(WideCharToMultiByte(
      CP_UTF8, 0, text.data(), length, bytes.data(), 3 * length, nullptr, nullptr)));
  return bytes;
}

inline std::string path_of_module(HMODULE module) {
  wchar_t wide[1024];
  return narrowed({wide, GetModuleFileNameW(module, wide, 1024)});
}

}  // namespace gpumem::internal
