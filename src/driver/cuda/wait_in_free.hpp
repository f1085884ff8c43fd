// A wait for all of a context's streams that ends no capture.
//
// cuCtxSynchronize ends every capture in the context, on any thread. cuMemFree waits just as long
// and ends none, but NVIDIA says only that it may wait. So it is tested before its first use.
#pragma once

#include <mutex>
#include <optional>

namespace gpumem::internal {

// For every call, the context is current and the thread's capture mode is relaxed.
class WaitInFree {
 public:
  WaitInFree();

  bool does_wait();
  // False, without having waited, if it cannot be done in this way.
  bool wait();

 private:
  std::mutex mutex_;  // held during the test
  std::optional<bool> does_free_wait_;
};

}  // namespace gpumem::internal
