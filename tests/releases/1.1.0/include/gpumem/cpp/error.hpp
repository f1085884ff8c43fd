/** @file
 *  The exceptions that the wrappers throw. */
#ifndef GPUMEM_CPP_ERROR_HPP
#define GPUMEM_CPP_ERROR_HPP

#include <cstdarg>
#include <cstdio>
#include <new>
#include <stdexcept>

#include "../gpumem.h"
#include "language.hpp"

/** The C++ wrappers. */
namespace gpumem {

/** Catches every failure of the wrappers.
 *
 *  The same exception is also a `std::bad_alloc` if its status is #GPUMEM_ERROR_OUT_OF_MEMORY, and
 *  a `std::runtime_error` if not. This class stays outside `std::exception`, because a second path
 *  to that base would keep `catch (const std::exception&)` from matching. */
class error {
 public:
  /** What went wrong, as the C API would have said it. */
  gpumem_status_t status() const noexcept { return status_; }

  /** The call, the figures and the way out, in a sentence. */
  const char* what() const noexcept { return message_.what(); }

 protected:
  /** Copies `message`. */
  error(gpumem_status_t status, const char* message) : status_(status), message_(message) {}

 private:
  gpumem_status_t status_;
  std::runtime_error message_;  // A string that is copied without throwing.
};

namespace detail {

class failure : public std::runtime_error, public error {
 public:
  failure(gpumem_status_t code, const char* text) : std::runtime_error(text), error(code, text) {}
  using std::runtime_error::what;
};

class out_of_memory : public std::bad_alloc, public error {
 public:
  explicit out_of_memory(const char* text) : error(GPUMEM_ERROR_OUT_OF_MEMORY, text) {}
  const char* what() const noexcept override { return error::what(); }
};

// Not std::to_string: its static table would keep a plugin from ever being unloaded.
GPUMEM_REPORTS_FAILURE inline void fail(gpumem_status_t status, const char* format, ...) {
  char message[1024];
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (status == GPUMEM_ERROR_OUT_OF_MEMORY) throw out_of_memory(message);
  throw failure(status, message);
}

}  // namespace detail
}  // namespace gpumem

#endif
