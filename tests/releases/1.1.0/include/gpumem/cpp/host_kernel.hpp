/** @file
 *  Host functions that stand in for kernels on the host back end. See docs/host-backend.md. */
#ifndef GPUMEM_CPP_HOST_KERNEL_HPP
#define GPUMEM_CPP_HOST_KERNEL_HPP

#include <cstring>
#include <memory>
#include <utility>

#include "elements.hpp"
#include "span.hpp"
#include "stream.hpp"

namespace gpumem {

/** Whether the devices are those of the host back end, and so run no kernels. */
GPUMEM_HIDDEN inline bool is_host_backend() {
  // Hidden for the same reason as stats().
  gpumem_device_properties_t properties{};
  properties.struct_size = sizeof properties;
  detail::require_ok(api().gpumem_get_device_properties(&properties, GPUMEM_CURRENT_DEVICE));
  return std::strcmp(properties.backend, "host") == 0;
}

/** As gpumem_get_host_ptr(): for a pointer that a stand-in finds inside a struct or a block. */
template <class T>
T* host_ptr(T* ptr) {
  void* reachable = nullptr;
  detail::require_ok(api().gpumem_get_host_ptr(&reachable, ptr));
  return static_cast<T*>(reachable);
}

namespace detail {

template <class T>
T for_host(T value) {
  return value;
}
template <class T>
T* for_host(T* ptr) {
  return gpumem::host_ptr(ptr);
}
template <class T>
span<T> for_host(span<T> range) {
  return {gpumem::host_ptr(range.data()), range.size()};
}
template <class T, memory_kind Kind>
span<T> for_host(buffer_slice<T, Kind> slice) {
  return {gpumem::host_ptr(slice.data()), slice.size()};
}

// Nobody could catch an exception on the stream's thread.
template <class Call>
void run_and_delete(void* call) noexcept {  // NOLINT(bugprone-exception-escape)
  const std::unique_ptr<Call> owned(static_cast<Call*>(call));
  (*owned)();
}

template <class Function, class... Arguments>
void queue_call(stream_view on, Function function, Arguments... arguments) {
  auto call = [function, arguments...]() mutable { function(arguments...); };
  using Call = decltype(call);
  std::unique_ptr<Call> queued(new Call(std::move(call)));
  require_ok(api().gpumem_stream_add_callback(on, run_and_delete<Call>, queued.get()));
  (void)queued.release();  // NOLINT(bugprone-unused-return-value): the callback deletes it.
}

}  // namespace detail

/** Queues `function(arguments...)` on a stream of the host back end, in place of a kernel.
 *
 *  The arguments are copied, and each pointer, span and slice among them goes through host_ptr().
 *  Like a kernel, the function may not call gpumem, host_ptr() aside. An exception that leaves it
 *  ends the program. On a real device this throws #GPUMEM_ERROR_UNSUPPORTED. */
template <class Function, class... Arguments>
void launch_on_host(stream_view on, Function function, Arguments... arguments) {
  (void)gpumem::host_ptr<void>(nullptr);  // It refuses a real device, whatever the arguments.
  detail::queue_call(on, std::move(function), detail::for_host(std::move(arguments))...);
}

}  // namespace gpumem

#endif
