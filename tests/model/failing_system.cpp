// The host's allocations and thread starts, which fail when failures.hpp says so.
#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <new>

#include "model/failures.hpp"

namespace test {
namespace {

void* try_allocate(size_t bytes,
                   std::align_val_t alignment = std::align_val_t{alignof(max_align_t)}) {
  void* memory = nullptr;
  if (should_fail(Failure::host_allocation)) return nullptr;
  return posix_memalign(&memory, static_cast<size_t>(alignment), bytes) == 0 ? memory : nullptr;
}

void* or_throw(void* memory) { return memory ? memory : throw std::bad_alloc(); }

}  // namespace
}  // namespace test

// All forms are replaced, because a sanitizer would supply the others.
using std::align_val_t;
void* operator new(size_t bytes) { return test::or_throw(test::try_allocate(bytes)); }
void* operator new[](size_t bytes) { return operator new(bytes); }
void* operator new(size_t bytes, align_val_t to) {
  return test::or_throw(test::try_allocate(bytes, to));
}
void* operator new[](size_t bytes, align_val_t to) { return operator new(bytes, to); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return test::try_allocate(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, align_val_t /*to*/) noexcept { std::free(memory); }
void operator delete[](void* memory, align_val_t /*to*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/, align_val_t /*to*/) noexcept {
  std::free(memory);
}
void operator delete[](void* memory, size_t /*bytes*/, align_val_t /*to*/) noexcept {
  std::free(memory);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap names them
extern "C" decltype(pthread_create) __real_pthread_create;
extern "C" int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                     void* (*body)(void*), void* argument) {
  if (test::should_fail(test::Failure::thread_creation)) return EAGAIN;
  return __real_pthread_create(thread, attributes, body, argument);
}
// NOLINTEND(bugprone-reserved-identifier)
