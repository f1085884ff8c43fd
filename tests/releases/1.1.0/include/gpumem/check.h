/** @file
 *  A check macro for C callers. It is apart from gpumem.h because it needs stdio.h. */
#ifndef GPUMEM_CHECK_H
#define GPUMEM_CHECK_H

#include <stdio.h>

#include "gpumem.h"

/** Evaluates `call` once and yields its status. A failure's message, file and line go to standard
 *  error; what happens next is up to you:
 *
 *      if (GPUMEM_CHECK(gpumem_malloc(&ptr, bytes, stream))) return 1; */
#define GPUMEM_CHECK(call) gpumem_check_at((call), __FILE__, __LINE__)

/** The body of #GPUMEM_CHECK. */
static inline gpumem_status_t gpumem_check_at(gpumem_status_t status, const char* file, int line) {
  if (status != GPUMEM_OK) {
    (void)fprintf(stderr, "%s:%d: %s (%s)\n", file, line, gpumem_last_error(),
                  gpumem_status_name(status));
  }
  return status;
}

#endif
