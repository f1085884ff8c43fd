// What every entry point shares: the exception barrier, and the checks on arguments.
#pragma once

#include "api/runtime.hpp"
#include "api/structs.hpp"

namespace gpumem::internal {

// Leaves the message for the exception being handled, and returns its status.
gpumem_status_t translate_exception(const char* call);
const char* last_error() noexcept;

template <class Body>
gpumem_status_t at_boundary(const char* call, Body body) {
  try {
    body();
    return GPUMEM_OK;
  } catch (...) {
    return translate_exception(call);
  }
}

// For a call that gives something back. It does nothing for NULL, and in the child of a fork,
// where destructors run on what belongs to the parent.
template <class Body>
gpumem_status_t releasing(const char* call, const void* thing, Body body) {
  if (!thing || (!running.load(std::memory_order_relaxed) && is_forked_child())) return GPUMEM_OK;
  return at_boundary(call, body);
}

// An output, cleared first so that it is also cleared on failure.
template <class T>
T& output(T* pointer, const char* name) {
  return require(pointer, name) = T{};
}

// Resolves GPUMEM_CURRENT_DEVICE, and refuses a device that does not exist.
int ordinal_of(int device);
Context& context_on(int device);
// A struct's `device` field, as a `device` argument.
int device_from_field(int32_t field);
void check_kind(Kind kind);
void check_flags(uint64_t flags, uint64_t known);

}  // namespace gpumem::internal
