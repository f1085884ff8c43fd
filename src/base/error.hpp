// The one exception type. The C boundary turns it into a status and a message.
#pragma once

#include <exception>

#include "gpumem/gpumem.h"

// To GCC, plain "printf" is the system's own, which on Windows lacks the formats of C99.
#if defined(__clang__) || defined(__NVCC__)
#define GPUMEM_PRINTF printf
#else
#define GPUMEM_PRINTF gnu_printf
#endif

namespace gpumem::internal {

// Throws an Error.
[[noreturn, gnu::cold, gnu::format(GPUMEM_PRINTF, 2, 3)]] void fail(gpumem_status_t status,
                                                                    const char* format, ...);

// Holds its text in place, so that it can also report that the host is out of memory.
class Error : public std::exception {
 public:
  static constexpr size_t kCapacity = 640;

  gpumem_status_t status() const noexcept { return status_; }
  const char* what() const noexcept override { return text_; }

 private:
  friend void fail(gpumem_status_t status, const char* format, ...);

  gpumem_status_t status_ = GPUMEM_OK;
  char text_[kCapacity] = {};
};

template <class T>
T& require(T* pointer, const char* name) {
  if (!pointer) fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s is NULL", name);
  return *pointer;
}

// Runs an action at the end of a scope, unless dismissed.
template <class Action>
class Cleanup {
 public:
  explicit Cleanup(Action action) : action_(action) {}
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup() {
    if (armed_) action_();
  }
  void dismiss() { armed_ = false; }

 private:
  Action action_;
  bool armed_ = true;
};

}  // namespace gpumem::internal
