#include "driver/host/host_driver.hpp"

#include <cstring>

#include "os/shared_memory.hpp"

namespace gpumem::internal {
namespace {

thread_local int selected_device = 0;

}  // namespace

HostDriver::HostDriver(int devices, size_t device_bytes, std::string fallbacks)
    : fallbacks_(std::move(fallbacks)),
      memory_(devices, device_bytes),
      current_(static_cast<size_t>(devices)) {}

void HostDriver::begin_call() {
  if (HostStream::is_in_task()) {
    fail(GPUMEM_ERROR_INVALID_STATE,
         "a stream callback may call gpumem_free_deferred and gpumem_get_host_ptr alone");
  }
}

gpumem_device_properties_t HostDriver::properties(int device) {
  begin_call();
  gpumem_device_properties_t facts{};
  std::snprintf(facts.name, sizeof facts.name, "gpumem host device %d", device);
  std::memcpy(facts.backend, "host", sizeof "host");
  facts.total_bytes = memory_.info(device).total;
  facts.features = GPUMEM_FEATURE_MANAGED | GPUMEM_FEATURE_PREFETCH | GPUMEM_FEATURE_GROWABLE |
                   GPUMEM_FEATURE_CONCURRENT_MANAGED;
  if (kSharesByDescriptor) facts.features |= GPUMEM_FEATURE_SHAREABLE;
  facts.fallbacks = fallbacks_.c_str();
  return facts;
}

int HostDriver::current_device() { return selected_device; }

void HostDriver::select_device(int device) {
  begin_call();
  selected_device = device;
}

void HostDriver::enable_peer_access(int device, int peer) {
  begin_call();
  const std::lock_guard lock(mutex_);
  peers_.insert({device, peer});
}

bool HostDriver::has_peer_access(int device, int peer) {
  const std::lock_guard lock(mutex_);
  return peers_.count({device, peer});
}

std::unique_ptr<HostContext> HostDriver::make_context(int device) {
  return std::make_unique<HostContext>(*this, device);
}

HostContext& HostDriver::context_on(int device) {
  std::atomic<HostContext*>& current = current_[static_cast<size_t>(device)];
  const auto is_usable = [&] { return current && current.load()->is_alive(); };
  if (!is_usable()) {
    const std::lock_guard lock(mutex_);
    if (!is_usable()) current = contexts_.emplace_back(make_context(device)).get();
  }
  return *current;
}

HostContext& HostDriver::context_of(Stream stream, Context* home) {
  if (!is_default(stream)) return *handles_.streams.find(stream).context;
  return context_on(home ? home->device() : current_device());
}

StreamIdentity HostDriver::identify(Stream stream, Context* home) {
  return context_of(stream, home).identify(stream);
}

bool HostDriver::is_executing(Stream stream) {
  try {
    return identify(stream, nullptr).capture == Capture::none;
  } catch (const Error&) {
    return false;
  }
}

PointerFacts HostDriver::describe(Address address) {
  begin_call();
  return memory_.describe(address);
}

Address HostDriver::host_address(Address address) {
  if (!address) return 0;
  // The end of an array is a pointer too, and nothing need be mapped there.
  for (const Address past_the_end : {0U, 1U}) {
    try {
      Kind kind = GPUMEM_KIND_PAGEABLE;
      const Address bytes = memory_.bytes_of(address - past_the_end, 1, kind);
      if (kind != GPUMEM_KIND_PAGEABLE) return bytes + past_the_end;
    } catch (const Error&) {
      // No page is there.
    }
  }
  fail(GPUMEM_ERROR_INVALID_ARGUMENT,
       "no kernel could reach %p: it is pageable host memory, or has no memory behind it",
       pointer_to(address));
}

bool HostDriver::is_complete(Event event) {
  const HostEvent found = handles_.events.find(event);
  found.context->begin_call();
  return found.ticket.is_complete();
}

void HostDriver::wait_for(Event event) {
  const HostEvent found = handles_.events.find(event);
  found.context->begin_call();
  found.ticket.wait();
}

float HostDriver::elapsed_ms(Event start, Event end) {
  const auto time_of = [&](Event event) {
    const HostEvent found = handles_.events.find(event);
    if (!found.time)
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "an event is untimed or was never recorded");
    if (!is_complete(event)) fail(GPUMEM_ERROR_INVALID_STATE, "an event is not complete yet");
    return *found.time;
  };
  return std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
}

}  // namespace gpumem::internal
