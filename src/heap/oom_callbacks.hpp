// The application's out-of-memory callbacks.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "gpumem/limit.h"

namespace gpumem::internal {

class OomCallbacks {
 public:
  void add(gpumem_oom_callback_t function, void* data);
  // Waits for its calls on other threads.
  void remove(gpumem_oom_callback_t function, void* data);
  // True if one of them wants another try.
  bool ask(size_t bytes, gpumem_kind_t kind, int device);

 private:
  struct Callback {
    gpumem_oom_callback_t function;
    void* data;
    unsigned calls_running = 0;
    unsigned calls_removing = 0;  // of those, inside remove()
    bool is_removed = false;
    bool is_awaited = false;  // by its remover
  };
  using Position = std::list<Callback>::iterator;

  Position find(gpumem_oom_callback_t function, void* data);
  Position step_past(Position callback);

  static thread_local Callback* running_here_;

  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::list<Callback> callbacks_;
};

}  // namespace gpumem::internal
