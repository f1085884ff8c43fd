// The reader-writer lock to use in place of std::shared_mutex.
#pragma once

#include <shared_mutex>

namespace gpumem::internal {

// MinGW sets such a lock up at its first use. If two threads make that use together, one goes on
// without the lock, and it excludes nobody reliably ever after. So the first use is made here.
class SharedMutex : public std::shared_mutex {
 public:
  SharedMutex() {
    lock();
    unlock();
  }
};

}  // namespace gpumem::internal
