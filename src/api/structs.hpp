// Callers' structs, which may be older or newer than the library's. Each starts with its own size,
// and no byte beyond that size is ever read or written.
#pragma once

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "gpumem/debug.h"
#include "gpumem/inspect.h"
#include "gpumem/region.h"
#include "gpumem/transfer.h"

namespace gpumem::internal {

// The size of each struct in the release that introduced it. These numbers never change.
constexpr size_t first_size(const gpumem_device_properties_t* /*type*/) { return 184; }
constexpr size_t first_size(const gpumem_label_stats_t* /*type*/) { return 40; }
constexpr size_t first_size(const gpumem_pitched_copy_t* /*type*/) { return 80; }
constexpr size_t first_size(const gpumem_pointer_info_t* /*type*/) { return 40; }
constexpr size_t first_size(const gpumem_region_info_t* /*type*/) { return 80; }
constexpr size_t first_size(const gpumem_region_options_t* /*type*/) { return 32; }
constexpr size_t first_size(const gpumem_request_t* /*type*/) { return 56; }
constexpr size_t first_size(const gpumem_stats_t* /*type*/) { return 104; }
constexpr size_t first_size(const gpumem_stream_options_t* /*type*/) { return 16; }

template <class T>
size_t checked_struct_size(const T* pointer, const char* name) {
  // A larger number is most likely a field that was never set.
  constexpr size_t kLargestStruct = 1024;
  static_assert(first_size(static_cast<T*>(nullptr)) <= sizeof(T));
  const size_t size = require(pointer, name).struct_size;
  if (size >= first_size(pointer) && size <= kLargestStruct) return size;
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s->struct_size is %zu; set it to the struct's sizeof, %zu",
       name, size, sizeof(T));
}

// The caller's struct in the library's layout. Fields that an older header lacks take their
// defaults. Those of a newer header are fine as long as they are left at theirs.
template <class T>
T input_struct(const T* pointer, const char* name) {
  const size_t size = checked_struct_size(pointer, name);
  if (size == sizeof(T)) return *pointer;
  T known{};
  const size_t shared = std::min(size, sizeof(T));
  std::memcpy(&known, pointer, shared);
  const auto* const bytes = reinterpret_cast<const char*>(pointer);
  if (std::any_of(bytes + shared, bytes + size, [](char byte) { return byte; })) {
    fail(GPUMEM_ERROR_UNSUPPORTED, "%s sets fields that this version of gpumem does not have",
         name);
  }
  return known;
}

// Clears the caller's struct, and then fills it with as much of what `make` returns as it holds.
template <class T, class Make>
void output_struct(T* pointer, const char* name, Make make) {
  const size_t size = checked_struct_size(pointer, name);
  std::memset(reinterpret_cast<char*>(pointer) + sizeof size, 0, size - sizeof size);
  T made = make();
  made.struct_size = size;
  std::memcpy(pointer, &made, std::min(size, sizeof(T)));
}

}  // namespace gpumem::internal
