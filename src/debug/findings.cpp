#include "debug/findings.hpp"

#include <utility>

#include "trace/tracer.hpp"

namespace gpumem::internal {

void Findings::add_stray_write(trace::Fault fault, const Origin& block, size_t changed,
                               ptrdiff_t offset) {
  trace::Event event = event_of(trace::Type::finding, block.device, block.kind, block.bytes);
  event.address = block.address;
  event.extra = static_cast<uint64_t>(offset);
  event.label = block.label;
  add({counted(changed, "byte") + " changed from offset " + std::to_string(offset) + " of " +
           block.summary(),
       "allocated at", block.stack},
      fault, event);
}

void Findings::add_bad_free(Address address, const char* reason) {
  trace::Event event = event_of(trace::Type::finding, 0);
  event.address = address;
  event.label = current_label();
  add({reason, "freed at", this_call_stack()}, trace::Fault::bad_free, event);
}

void Findings::add(Finding finding, trace::Fault fault, trace::Event event) {
  has_had_any_ = true;
  event.flags = static_cast<uint32_t>(fault);
  // Not observe(), which would give a block with no label that of the thread that examines it.
  if (is_watched(kTraceWatcher)) tracer().record(event);
  finding.headline.insert(0, trace::name_of(fault) + std::string(": "));
  const std::lock_guard lock(mutex_);
  unprinted_.push_back(std::move(finding));
  if (!first_) first_ = unprinted_.back();
  ++count_;
}

void Findings::print_new() noexcept {
  std::unique_lock lock(mutex_);
  const std::vector<Finding> taken = std::exchange(unprinted_, {});
  lock.unlock();
  try {
    for (const Finding& finding : taken) std::fprintf(stderr, "gpumem: %s", finding.text().c_str());
  } catch (const std::bad_alloc&) {
    std::fputs("gpumem: the host has no memory left to describe a finding\n", stderr);
  }
}

void Findings::report() {
  std::unique_lock lock(mutex_);
  const std::optional<Finding> first = std::exchange(first_, std::nullopt);
  const size_t count = std::exchange(count_, 0);
  lock.unlock();
  if (!first) return;
  std::string text = first->text();
  text.pop_back();
  if (count == 1) fail(GPUMEM_ERROR_CORRUPTION, "%s", text.c_str());
  fail(GPUMEM_ERROR_CORRUPTION, "the first of %zu findings: %s", count, text.c_str());
}

}  // namespace gpumem::internal
