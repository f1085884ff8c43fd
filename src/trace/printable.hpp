// Users' text, made safe for a terminal and valid for JSON.
#pragma once

#include <string>
#include <string_view>

namespace gpumem::trace {

// The length of the UTF-8 character that starts `text`, or zero for a control character or a
// malformed one. The C library's decoders depend on the caller's locale.
inline size_t printable_length(std::string_view text) {
  const unsigned lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= ' ' && lead != 0x7F;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead > 0xF4 || length > text.size()) return 0;
  unsigned code = lead & 0x7FU >> length;
  for (size_t i = 1; i < length; ++i) {
    const unsigned next = static_cast<unsigned char>(text[i]);
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr unsigned kLeast[] = {0, 0, 0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code >= kLeast[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

// Every byte of anything else becomes a question mark.
inline std::string printable(std::string_view text) {
  std::string shown(text);
  for (size_t i = 0; i < text.size();) {
    const size_t length = printable_length(text.substr(i));
    if (length == 0) shown[i++] = '?';
    i += length;
  }
  return shown;
}

}  // namespace gpumem::trace
