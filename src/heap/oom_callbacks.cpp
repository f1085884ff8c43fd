#include "heap/oom_callbacks.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gpumem::internal {

thread_local OomCallbacks::Callback* OomCallbacks::running_here_ = nullptr;

OomCallbacks::Position OomCallbacks::find(gpumem_oom_callback_t function, void* data) {
  return std::find_if(callbacks_.begin(), callbacks_.end(), [&](const Callback& callback) {
    return callback.function == function && callback.data == data && !callback.is_removed;
  });
}

// The last one to need a removed callback's entry erases it.
OomCallbacks::Position OomCallbacks::step_past(Position callback) {
  const bool is_unneeded =
      callback->is_removed && !callback->is_awaited && callback->calls_running == 0;
  return is_unneeded ? callbacks_.erase(callback) : std::next(callback);
}

void OomCallbacks::add(gpumem_oom_callback_t function, void* data) {
  const std::lock_guard lock(mutex_);
  if (find(function, data) != callbacks_.end()) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "that callback was added already, with the same user_data");
  }
  callbacks_.push_back({function, data});
}

void OomCallbacks::remove(gpumem_oom_callback_t function, void* data) {
  std::unique_lock lock(mutex_);
  const auto callback = find(function, data);
  if (callback == callbacks_.end()) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "no such callback was added with that user_data");
  }
  callback->is_removed = callback->is_awaited = true;
  // A call that is itself waiting here cannot end first, if the waits form a circle. So a removal
  // from within a callback does not wait for such calls, its own among them.
  Callback* const remover = running_here_;
  if (remover) ++remover->calls_removing;
  call_ended_.notify_all();
  call_ended_.wait(
      lock, [&] { return callback->calls_running == (remover ? callback->calls_removing : 0); });
  if (remover) --remover->calls_removing;
  callback->is_awaited = false;
  step_past(callback);
}

bool OomCallbacks::ask(size_t bytes, gpumem_kind_t kind, int device) {
  if (running_here_) return false;
  bool wants_retry = false;
  std::unique_lock lock(mutex_);
  for (auto callback = callbacks_.begin(); callback != callbacks_.end() && !wants_retry;
       callback = step_past(callback)) {
    if (callback->is_removed) continue;
    ++callback->calls_running;
    running_here_ = &*callback;
    lock.unlock();
    const Cleanup after_the_call([&] {
      lock.lock();
      running_here_ = nullptr;
      --callback->calls_running;
      call_ended_.notify_all();
    });
    wants_retry = callback->function(bytes, kind, device, callback->data) != 0;
  }
  return wants_retry;
}

}  // namespace gpumem::internal
