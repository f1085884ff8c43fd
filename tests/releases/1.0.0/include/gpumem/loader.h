/** @file
 *  Finds the library at run time, for plugins and for programs that can do without it. Needs no
 *  library but `dl`. See docs/plugins.md. */
#ifndef GPUMEM_LOADER_H
#define GPUMEM_LOADER_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "api.h"

/** The name under which the dynamic linker knows the library. */
#define GPUMEM_SONAME "libgpumem.so.1"

/** What gpumem_load() found. */
typedef struct gpumem_library_t {
  const gpumem_api_t* api; /**< The function table; NULL if the library is absent or too old. */
  char error[512];         /**< Why `api` is NULL, in a sentence; otherwise "". */
} gpumem_library_t;

/** Loads the library and asks it for table `version`, usually #GPUMEM_API_VERSION.
 *
 *  Takes the first of these that is there or set, and tries no other:
 *  1. the copy that the process has loaded already, so that all plugins share one pool;
 *  2. the file that the environment variable `GPUMEM_LIBRARY` names, except in a set-user-ID or
 *     otherwise privileged program;
 *  3. the file `path`, unless it is NULL;
 *  4. #GPUMEM_SONAME on the dynamic linker's search path.
 *
 *  It touches no device. There is nothing to close: the library stays until the process ends. */
static inline gpumem_library_t gpumem_load(const char* path, uint32_t version) {
  gpumem_library_t library;
  const gpumem_api_t* (*get_api)(uint32_t);
  const char* file = GPUMEM_SONAME;
  void* symbol;
  void* handle = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
  memset(&library, 0, sizeof library);

  if (!handle) {
    const char* chosen = getenv("GPUMEM_LIBRARY");
    if (path) file = path;
    if (chosen && *chosen && !getauxval(AT_SECURE)) file = chosen;
    handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  }
  if (!handle) {
    (void)snprintf(library.error, sizeof library.error,
                   "gpumem_load: %.400s; install gpumem, or set GPUMEM_LIBRARY to its file",
                   dlerror());
    return library;
  }

  symbol = dlsym(handle, "gpumem_get_api");
  if (symbol) {
    /* ISO C has no cast from an object pointer to a function pointer. */
    memcpy(&get_api, &symbol, sizeof get_api);
    library.api = get_api(version);
    if (library.api) return library;
    (void)snprintf(library.error, sizeof library.error,
                   "gpumem_load: %.400s is too old for API version %u; install a newer gpumem",
                   file, version);
  } else {
    (void)snprintf(library.error, sizeof library.error,
                   "gpumem_load: %.400s is not gpumem: it has no gpumem_get_api", file);
  }
  (void)dlclose(handle);
  return library;
}

#endif
