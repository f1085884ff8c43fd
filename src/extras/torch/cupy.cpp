// The entry points that CuPy's CFunctionAllocator calls, with Python's lock held.
#include "blocks.hpp"

namespace {

// PyEval_SaveThread and PyEval_RestoreThread, so that this library needs nothing of Python.
void* (*release_lock)() = nullptr;
void (*acquire_lock)(void*) = nullptr;

thread_local gpumem_status_t last_status = GPUMEM_OK;

}  // namespace

extern "C" {

void gpumem_cupy_set_lock(void* (*release)(), void (*acquire)(void*)) {
  release_lock = release;
  acquire_lock = acquire;
}

// It may wait for a stream whose callback is in Python, and so lets go of the lock.
void* gpumem_cupy_malloc(gpumem_stream_t stream, size_t bytes, int device) {
  void* ptr = nullptr;
  void* const thread = release_lock();
  last_status = gpumem::frameworks::allocate(ptr, bytes, device, stream);
  acquire_lock(thread);
  return ptr;
}

gpumem_status_t gpumem_cupy_last_status() { return last_status; }

// The garbage collector calls this on any thread, and the array's stream may be gone.
void gpumem_cupy_free(gpumem_stream_t /*stream*/, void* ptr, int /*device*/) {
  gpumem_free_deferred(ptr);
}
}
