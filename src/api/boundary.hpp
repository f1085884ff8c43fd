// What every entry point shares: the exception barrier, and the checks on arguments.
#pragma once

#include "api/runtime.hpp"
#include "api/structs.hpp"
#include "heap/cache.hpp"

namespace gpumem::internal {

// Leaves the message for the exception being handled, and returns its status.
gpumem_status_t translate_exception(const char* call);
const char* last_error() noexcept;

// For a call that makes no call to the driver, or that only watches.
template <class Body>
gpumem_status_t at_boundary_without_driver(const char* call, Body body) {
  try {
    body();
    return GPUMEM_OK;
  } catch (...) {
    return translate_exception(call);
  }
}

inline void tidy_if_due() {
  if (!is_tidy_due.load(std::memory_order_relaxed)) return;
  if (Runtime* const started = running) started->directory.tidy();
}

// Any other call also gives back the memory that earlier ones could not.
template <class Body>
gpumem_status_t at_boundary(const char* call, Body body) {
  return at_boundary_without_driver(call, [&] {
    body();
    tidy_if_due();
  });
}

// A call that gives something back does nothing for NULL, and in the child of a fork, where
// destructors run on what belongs to the parent.
inline bool is_nothing_to_release(const void* thing) {
  return !thing || (!running.load(std::memory_order_relaxed) && is_forked_child());
}

template <class Body>
gpumem_status_t releasing(const char* call, const void* thing, Body body) {
  return is_nothing_to_release(thing) ? GPUMEM_OK : at_boundary(call, body);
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
