#include "sync/timeline.hpp"

#include "base/assert.hpp"

namespace gpumem::internal {

Timeline::~Timeline() {
  for (const Mark& mark : marks_) {
    if (mark.event) clock_.put_back(mark.event);
  }
}

Epoch Timeline::advance() {
  const Epoch epoch = now();
  clock_.keep_up_with(epoch + 1);
  raise_to(now_, epoch + 1);
  return epoch;
}

void Timeline::prove(Epoch epoch) {
  raise_to(proven_, epoch);
  if (listener_) listener_->on_progress();
}

void Timeline::end() {
  is_held_by_graph_ = false;
  prove(kForever);
}

void Timeline::restart() {
  const std::lock_guard lock(mutex_);
  oldest_ = running_ = 0;
  last_marked_ = 0;
  proven_ = 0;
  is_held_by_graph_ = is_of_graph();
}

Epoch Timeline::mark_in_capture() {
  GPUMEM_ASSERT(is_of_graph());
  const Epoch epoch = advance();
  raise_to(proven_, epoch);
  return epoch;
}

void Timeline::on_graph_gone() {
  is_held_by_graph_ = false;
  if (listener_) listener_->on_progress();
}

Epoch Timeline::mark(Stream stream, bool is_last) {
  GPUMEM_ASSERT(!is_of_graph());
  const std::lock_guard lock(mutex_);
  if (!has_running_events()) oldest_ = running_ = 0;
  if (running_ == kMarks) drop_complete_marks();
  // A full ring moves its newest mark forward. That delays a proof, and never fakes one.
  const size_t position = std::min(running_, kMarks - 1);
  Mark& mark = mark_at(position);
  if (!mark.event) mark.event = clock_.take_event();
  const Epoch epoch = is_last ? kForever : advance();
  clock_.context().record(mark.event, stream);
  mark.epoch = epoch;
  last_marked_ = epoch;
  running_ = position + 1;
  if (listener_) listener_->on_progress();
  return epoch;
}

void Timeline::poll() {
  if (!has_running_events()) return;
  // Recording can block behind a full stream, and a poll must not.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  if (!clock_.context().is_alive()) return end();
  drop_complete_marks();
}

// The newest is asked first, since one answer then settles the usual case of an idle stream.
void Timeline::drop_complete_marks() {
  if (running_ == 0) return;
  Driver& driver = clock_.driver();
  if (const Mark& newest = mark_at(running_ - 1); driver.is_complete(newest.event)) {
    prove(newest.epoch);
    oldest_ = running_ = 0;
    return;
  }
  while (running_ > 1 && (has_reached(mark_at(0).epoch) || driver.is_complete(mark_at(0).event))) {
    prove(mark_at(0).epoch);
    oldest_ = (oldest_ + 1) % kMarks;
    --running_;
  }
}

}  // namespace gpumem::internal
