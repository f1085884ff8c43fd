/** @file
 *  How the wrappers reach the library, and how you reach the C calls that they do not wrap. */
#ifndef GPUMEM_CPP_LIBRARY_HPP
#define GPUMEM_CPP_LIBRARY_HPP

#include "../api.h"
#include "error.hpp"

#ifdef GPUMEM_DLOPEN
#include "../loader.h"
#endif

namespace gpumem {
namespace detail {

GPUMEM_HIDDEN inline const gpumem_api_t* find_api() {
#ifdef GPUMEM_DLOPEN
  const gpumem_library_t library = gpumem_load(nullptr, GPUMEM_API_VERSION);
  if (!library.api) fail(GPUMEM_ERROR_UNSUPPORTED, "%s", library.error);
  return library.api;
#else
  const gpumem_api_t* table = gpumem_get_api(GPUMEM_API_VERSION);
  if (!table) {
    fail(GPUMEM_ERROR_UNSUPPORTED,
         "gpumem: the library is too old for API version %d; install a newer gpumem",
         GPUMEM_API_VERSION);
  }
  return table;
#endif
}

}  // namespace detail

/** The C API: of the linked library or, if `GPUMEM_DLOPEN` is defined, of the one that
 *  gpumem_load() finds. If that is absent or too old, throws #GPUMEM_ERROR_UNSUPPORTED and looks
 *  again on the next call. */
GPUMEM_HIDDEN inline const gpumem_api_t& api() {
  // Hidden, or GCC would make this a process-wide symbol that keeps a plugin from unloading.
  static const gpumem_api_t* const table = detail::find_api();
  return *table;
}

/** Throws gpumem::error, with the caller's file and line, if a C call failed:
 *
 *      gpumem::check(gpumem::api().gpumem_set_limit(0, bytes));
 *
 *  If your program has a macro of this name, write `(gpumem::check)(status)`. */
inline void(check)(gpumem_status_t status, const char* file = GPUMEM_CALLERS_FILE,
                   int line = GPUMEM_CALLERS_LINE) {
  if (status != GPUMEM_OK) detail::fail(status, "%s:%d: %s", file, line, api().gpumem_last_error());
}

namespace detail {

// As check(), for the wrappers' own calls, whose file and line would tell the user nothing.
inline void require_ok(gpumem_status_t status) {
  if (status != GPUMEM_OK) fail(status, "%s", api().gpumem_last_error());
}

// For destructors, which have nobody to report to. Even api() can throw there, in a plugin that
// was handed an owner before it made a call of its own.
template <class Function, class... Arguments>
void call_quietly(Function gpumem_api_t::*function, Arguments... arguments) noexcept {
  try {
    (api().*function)(arguments...);
  } catch (...) {
  }
}

}  // namespace detail
}  // namespace gpumem

#endif
