// A host device's streams and events.
#include "driver/host/host_context.hpp"

#include <algorithm>

#include "driver/host/host_driver.hpp"

namespace gpumem::internal {

using SharedStream = std::shared_ptr<HostStream>;

HostContext::HostContext(HostDriver& driver, int device)
    : Context(device, driver.properties(device)),
      driver_(driver),
      memory_(driver.memory()),
      legacy_(new_stream(false)),
      per_thread_([](void* held) { delete static_cast<SharedStream*>(held); }) {}

void HostContext::begin_call() { driver_.begin_call(); }

SharedStream HostContext::new_stream(bool is_per_thread) {
  auto stream = std::make_shared<HostStream>();
  const std::lock_guard lock(mutex_);
  if (members_.size() == members_.capacity()) {
    const auto is_gone = [](const Member& member) {
      return member.stream.use_count() == 1 && member.stream->tail().is_complete();
    };
    members_.erase(std::remove_if(members_.begin(), members_.end(), is_gone), members_.end());
  }
  members_.push_back({stream, is_per_thread});
  return stream;
}

SharedStream HostContext::resolve(Stream stream) {
  if (!is_default(stream)) return driver_.handles().streams.find(stream).stream;
  if (stream != GPUMEM_STREAM_PER_THREAD) return legacy_;
  if (void* const held = per_thread_.get()) return *static_cast<SharedStream*>(held);
  auto fresh = std::make_unique<SharedStream>(new_stream(true));
  per_thread_.set(fresh.get());
  return *fresh.release();
}

std::vector<Ticket> HostContext::tails(bool per_thread_only) {
  std::vector<Ticket> busy;
  const std::lock_guard lock(mutex_);
  for (const Member& member : members_) {
    if (per_thread_only && !member.is_per_thread) continue;
    if (Ticket ticket = member.stream->tail(); ticket.stream) busy.push_back(ticket);
  }
  return busy;
}

std::vector<Ticket> HostContext::implied_by(Stream stream) {
  if (!is_default(stream)) return {};
  if (stream != GPUMEM_STREAM_PER_THREAD) return tails(true);
  const Ticket ticket = legacy_->tail();
  return ticket.stream ? std::vector{ticket} : std::vector<Ticket>{};
}

void HostContext::enqueue(Stream stream, HostStream::Task task) {
  const SharedStream target = resolve(stream);
  for (const Ticket& ticket : implied_by(stream)) target->enqueue([ticket] { ticket.wait(); });
  if (task) target->enqueue(std::move(task));
}

Ticket HostContext::tail(Stream stream) {
  if (is_default(stream)) HostContext::enqueue(stream, nullptr);
  return resolve(stream)->tail();
}

StreamIdentity HostContext::identify(Stream stream) {
  begin_call();
  return {resolve(stream)->id(), Capture::none};
}

void HostContext::wait_for_all_streams() {
  begin_call();
  for (const Ticket& ticket : tails(false)) ticket.wait();
}

void HostContext::wait_sparing_captures() { HostContext::wait_for_all_streams(); }

Stream HostContext::create_stream(int /*priority*/) {
  begin_call();
  return driver_.handles().streams.add({this, new_stream(false)});
}

void HostContext::destroy_stream(Stream stream) noexcept {
  driver_.handles().streams.remove(stream);
}

bool HostContext::is_idle(Stream stream) {
  begin_call();
  return resolve(stream)->tail().is_complete() && implied_by(stream).empty();
}

void HostContext::wait_for(Stream stream) {
  begin_call();
  tail(stream).wait();
}

void HostContext::drain(Stream stream) noexcept {
  try {
    resolve(stream)->tail().wait();
  } catch (const std::exception&) {
    // A stream that cannot be found or made has no work.
  }
}

void HostContext::add_callback(Stream stream, gpumem_stream_callback_t callback, void* data) {
  begin_call();
  enqueue(stream, [callback, data] { callback(data); });
}

void HostContext::on_graph_gone(Stream /*capturing*/, gpumem_stream_callback_t /*callback*/,
                                void* /*data*/) {
  fail(GPUMEM_ERROR_UNSUPPORTED, "the host back end has no graphs");
}

Event HostContext::create_event(bool timed) {
  begin_call();
  return driver_.handles().events.add({this, timed, {}, nullptr});
}

void HostContext::destroy_event(Event event) noexcept { driver_.handles().events.remove(event); }

void HostContext::record(Event event, Stream stream) {
  begin_call();
  HostEvent recorded = driver_.handles().events.find(event);
  if (recorded.context != this) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the event and the stream are on different devices");
  }
  if (recorded.timed) {
    recorded.time = std::make_shared<std::chrono::steady_clock::time_point>();
    enqueue(stream, [time = recorded.time] { *time = std::chrono::steady_clock::now(); });
  }
  recorded.ticket = tail(stream);
  driver_.handles().events.replace(event, std::move(recorded));
}

void HostContext::order_after(Stream stream, Event event) {
  begin_call();
  const Ticket ticket = driver_.handles().events.find(event).ticket;
  if (!ticket.is_complete()) enqueue(stream, [ticket] { ticket.wait(); });
}

}  // namespace gpumem::internal
