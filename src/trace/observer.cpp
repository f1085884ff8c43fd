#include "trace/observer.hpp"

#include "trace/holdings.hpp"
#include "trace/tracer.hpp"

namespace gpumem::internal {

std::atomic<unsigned> watchers{0};

LabelId observe(trace::Event event) noexcept {
  LabelId held_under = 0;
  if (is_watched(kLabelWatcher)) {
    if (!event.label) event.label = current_label();
    if (event.type == trace::Type::allocate) holdings().add(event);
    if (event.type == trace::Type::resize) holdings().resize(event.address, event.bytes);
    if (event.type == trace::Type::free) held_under = holdings().remove(event.address);
  }
  if (is_watched(kTraceWatcher)) tracer().record(event);
  return held_under;
}

}  // namespace gpumem::internal
