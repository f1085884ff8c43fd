/** @file
 *  Internal: refusing sizes that do not fit, with the name of the call and the block's label. */
#ifndef GPUMEM_CPP_SIZE_CHECK_HPP
#define GPUMEM_CPP_SIZE_CHECK_HPP

#include <cstddef>
#include <cstdio>

#include "library.hpp"

namespace gpumem {
namespace detail {

// What the library knows of `ptr`, or all zeros if it is in no live block. Hidden for the same
// reason as stats().
GPUMEM_HIDDEN inline gpumem_pointer_info_t block_around(const void* ptr) {
  gpumem_pointer_info_t info{};
  info.struct_size = sizeof info;
  if (ptr && api().gpumem_get_pointer_info(&info, ptr) == GPUMEM_OK && info.block) return info;
  return {};
}

// Checks the sizes of one `call` on the memory at `block`.
struct size_check {
  void require_within(std::size_t offset, std::size_t count, std::size_t size) const {
    if (offset <= size && count <= size - offset) return;
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "gpumem: %s: %zu elements at offset %zu overrun a range of %zu", subject().text, count,
         offset, size);
  }

  void require_equal(const char* unit, std::size_t dst, std::size_t src) const {
    if (dst == src) return;
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "gpumem: %s: the source has %zu %s and the destination %zu; they must match",
         subject().text, src, unit, dst);
  }

  struct phrase {
    char text[320];  // A label has at most 255 bytes.
  };

  // Such as: upload of "mesh".
  phrase subject() const {
    phrase made;
    if (const char* const label = block_around(block).label) {
      std::snprintf(made.text, sizeof made.text, "%s of \"%s\"", call, label);
    } else {
      std::snprintf(made.text, sizeof made.text, "%s", call);
    }
    return made;
  }

  const char* call;
  const void* block;
};

}  // namespace detail
}  // namespace gpumem

#endif
