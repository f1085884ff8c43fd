// Reads a trace one event at a time, trusting nothing in it.
#pragma once

#include <istream>
#include <stdexcept>
#include <string>
#include <vector>

#include "trace/trace_format.hpp"

namespace gpumem::command {

using trace::Event;
using trace::Type;

// Names the file, the place and the cause.
struct BadTrace : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Reader {
 public:
  // `input` must be seekable. `name` is for messages.
  Reader(std::istream& input, std::string name);

  // Null at the end. Times count from the start of the trace. The type is a known one, and the
  // kind and the label are in range.
  const Event* next();
  // Goes back to the first event. From then on the trace ends where it did, even if it has grown.
  void rewind();

  const std::string& name() const { return name_; }
  const trace::Process& process() const { return process_; }
  const std::string& program() const { return program_; }
  // Printable, and "(no label)" for zero.
  const std::string& label(uint32_t id) const { return labels_[id]; }

  // Once next() has returned null.
  bool is_complete() const { return is_complete_; }
  uint64_t duration_ns() const { return latest_ns_; }

 private:
  [[noreturn]] void refuse(uint64_t offset, const std::string& cause) const;
  size_t read(void* into, size_t bytes);
  bool read_chunk();
  void take_chunk(trace::ChunkType type, uint64_t offset);
  void check_event();
  uint64_t since_start(uint64_t time_ns) const;

  std::istream& input_;
  const std::string name_;
  uint64_t offset_ = 0;
  uint64_t last_offset_ = UINT64_MAX;
  std::vector<char> payload_;
  size_t unread_bytes_ = 0;  // of events, at the end of the payload
  Event event_{};
  bool has_process_ = false;
  bool is_complete_ = false;
  uint64_t latest_ns_ = 0;
  trace::Process process_{};
  std::string program_;
  std::vector<std::string> labels_{"(no label)"};
  size_t labels_read_ = 0;
};

}  // namespace gpumem::command
