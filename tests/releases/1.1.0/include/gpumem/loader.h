/** @file
 *  Finds the library at run time, for plugins and for programs that can do without it. Needs no
 *  library but `dl`. See docs/plugins.md. */
#ifndef GPUMEM_LOADER_H
#define GPUMEM_LOADER_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

/** @cond */
#ifdef _WIN32
#include <windows.h>

#define GPUMEM_SONAME "gpumem.dll"

static inline void* gpumem_loaded_library(void) {
  HMODULE loaded = NULL;
  GetModuleHandleExA(0, GPUMEM_SONAME, &loaded);
  return loaded;
}

/* The variable is read as UTF-8. The search leaves out the working folder and the PATH. */
static inline void* gpumem_open_library(const char** file, char* cause, size_t room) {
  wchar_t wide[1024];
  wchar_t full[1024];
  HMODULE opened = NULL;
  const DWORD length = GetEnvironmentVariableW(L"GPUMEM_LIBRARY", wide, 1024);
  if (length > 0) {
    *file = "the file in GPUMEM_LIBRARY";
  } else if (strcmp(*file, GPUMEM_SONAME) == 0) {
    opened = LoadLibraryExA(*file, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  }
  if (!opened && strcmp(*file, GPUMEM_SONAME) != 0 && length < 1024 &&
      (length > 0 || MultiByteToWideChar(CP_UTF8, 0, *file, -1, wide, 1024)) &&
      GetFullPathNameW(wide, 1024, full, NULL) - 1 < 1023) {
    opened = LoadLibraryW(full);
  }
  if (!opened)
    (void)snprintf(cause, room, "%.300s: Windows gives error %lu", *file, GetLastError());
  return opened;
}

static inline void gpumem_find_function(void* out_function, void* library, const char* name) {
  const FARPROC found = GetProcAddress((HMODULE)library, name);
  memcpy(out_function, &found, sizeof found);
}

static inline void gpumem_close_library(void* library) { FreeLibrary((HMODULE)library); }
#else
#include <dlfcn.h>
#include <sys/auxv.h>

/** @endcond */
/** The name under which the dynamic linker knows the library; "gpumem.dll" on Windows. */
#define GPUMEM_SONAME "libgpumem.so.1"
/** @cond */

static inline void* gpumem_loaded_library(void) {
  return dlopen(GPUMEM_SONAME, RTLD_NOW | RTLD_NOLOAD);
}

static inline void* gpumem_open_library(const char** file, char* cause, size_t room) {
  const char* chosen = getenv("GPUMEM_LIBRARY");
  void* opened;
  if (chosen && *chosen && !getauxval(AT_SECURE)) *file = chosen;
  opened = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
  if (!opened) (void)snprintf(cause, room, "%s", dlerror());
  return opened;
}

/* ISO C has no cast from an object pointer to a function pointer. */
static inline void gpumem_find_function(void* out_function, void* library, const char* name) {
  void* const found = dlsym(library, name);
  memcpy(out_function, &found, sizeof found);
}

static inline void gpumem_close_library(void* library) { (void)dlclose(library); }
#endif
/** @endcond */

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
 *  3. the file `path`, in UTF-8, unless it is NULL;
 *  4. #GPUMEM_SONAME on the dynamic linker's search path.
 *
 *  It touches no device. There is nothing to close: the library stays until the process ends. */
static inline gpumem_library_t gpumem_load(const char* path, uint32_t version) {
  gpumem_library_t library;
  const gpumem_api_t* (*get_api)(uint32_t);
  const char* file = GPUMEM_SONAME;
  char cause[400];
  void* handle = gpumem_loaded_library();
  memset(&library, 0, sizeof library);

  if (!handle) {
    if (path) file = path;
    handle = gpumem_open_library(&file, cause, sizeof cause);
  }
  if (!handle) {
    (void)snprintf(library.error, sizeof library.error,
                   "gpumem_load: %s; install gpumem, or set GPUMEM_LIBRARY to its file", cause);
    return library;
  }

  gpumem_find_function(&get_api, handle, "gpumem_get_api");
  if (get_api) {
    library.api = get_api(version);
    if (library.api) return library;
    (void)snprintf(library.error, sizeof library.error,
                   "gpumem_load: %.400s is too old for API version %u; install a newer gpumem",
                   file, version);
  } else {
    (void)snprintf(library.error, sizeof library.error,
                   "gpumem_load: %.400s is not gpumem: it has no gpumem_get_api", file);
  }
  gpumem_close_library(handle);
  return library;
}

#endif
