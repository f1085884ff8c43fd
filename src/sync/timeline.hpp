// How far some line of work has provably come. Noting the present costs two loads, and the proof
// can follow much later: from an event, from a query of the stream, or from a wait.
#pragma once

#include <array>
#include <mutex>

#include "base/atomics.hpp"
#include "sync/context_clock.hpp"

namespace gpumem::internal {

// Later than all work. A timeline that has reached it has ended.
constexpr Epoch kForever = UINT64_MAX;

// Thread-safe. Its mutex guards the events and is held across the driver's calls on them, so
// mark() and poll() must be called with no heap's lock held.
class Timeline {
 public:
  enum class Of : uint8_t {
    // One stream, or all of the context's. A wait for the device proves it.
    streams,
    // One branch of a capture. Its graph may be launched again at any time, so nothing is proven
    // while that lives. Then the captured work is. The rest, which may have been queued on any
    // stream after the capture, still takes a wait for the device.
    graph
  };

  // Hears of each new event and proof, other than that of a wait for the device.
  class Listener {
   public:
    virtual void on_progress() noexcept = 0;

   protected:
    ~Listener() = default;
  };

  // `listener` may be null.
  Timeline(ContextClock& clock, Of of, Listener* listener)
      : is_held_by_graph_(of == Of::graph), clock_(clock), of_(of), listener_(listener) {}
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  ContextClock& clock() const { return clock_; }
  bool is_of_graph() const { return of_ == Of::graph; }
  bool is_held_by_graph() const { return is_held_by_graph_; }

  // The handle that its stream had. It may be dead, and is only ever compared.
  Stream handle() const { return handle_; }
  void set_handle(Stream handle) { handle_ = handle; }

  // The epoch of all work queued so far.
  Epoch now() const { return std::max(now_.load(std::memory_order_acquire), clock_.now()); }
  Epoch proven() const { return is_held_by_graph_ ? 0 : std::max(proven_.load(), clock_.proven()); }
  bool has_reached(Epoch epoch) const { return proven() >= epoch; }
  // Whether poll() alone will come to prove `epoch`, with no further call on the stream.
  bool will_reach(Epoch epoch) const { return last_marked_ >= epoch || has_reached(epoch); }
  bool has_running_events() const { return !has_reached(last_marked_); }

  // Ends the present epoch and returns it. A query or a wait that starts afterwards proves it.
  Epoch advance();
  void prove(Epoch epoch);
  // No work is left, and none will come.
  void end();
  // For a new line of work. No fence on the old one may be left.
  void restart();

  // Ends the present epoch with an event on `stream`. If that is the stream's last work, the
  // timeline ends with it.
  Epoch mark(Stream stream, bool is_last = false);
  // The same for a stream that is seen to be capturing. The graph's end stands in for the event.
  Epoch mark_in_capture();
  void on_graph_gone();
  // Proves what the completed events show. It never blocks.
  void poll();

 private:
  struct Mark {
    Epoch epoch = 0;
    Event event = nullptr;
  };
  // How far the host can run ahead of the device before proofs start to come late.
  static constexpr size_t kMarks = 16;

  Mark& mark_at(size_t position) { return marks_[(oldest_ + position) % kMarks]; }
  void drop_complete_marks();

  std::atomic<Epoch> now_{0};
  std::atomic<Epoch> proven_{0};
  std::atomic<Epoch> last_marked_{0};
  std::atomic<bool> is_held_by_graph_;
  ContextClock& clock_;
  const Of of_;
  Listener* const listener_;

  std::mutex mutex_;
  std::array<Mark, kMarks> marks_;  // a ring
  size_t oldest_ = 0;
  size_t running_ = 0;
  std::atomic<Stream> handle_{nullptr};
};

}  // namespace gpumem::internal
