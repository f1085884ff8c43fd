#include "extras/command/reader.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/bytes.hpp"
#include "gpumem/transfer.h"
#include "trace/printable.hpp"

namespace gpumem::command {

using std::to_string;
using trace::ChunkType;

namespace {

// A later release may write others.
bool is_known(const Event& event) {
  if (event.type == Type::copy) return event.kind >= GPUMEM_H2D && event.kind <= GPUMEM_D2D;
  const auto action = static_cast<trace::RegionAction>(event.flags);
  if (event.type == Type::region &&
      (action < trace::RegionAction::create || action > trace::RegionAction::returned))
    return false;
  const auto fault = static_cast<trace::Fault>(event.flags);
  if (event.type == Type::finding &&
      (fault < trace::Fault::underrun || fault > trace::Fault::bad_free))
    return false;
  return event.type >= Type::allocate && event.type <= Type::finding &&
         event.kind <= GPUMEM_KIND_MANAGED;
}

bool ends_a_trace(std::string_view bytes) {
  trace::ChunkHeader header{};
  constexpr size_t kPayload = sizeof(uint64_t);
  if (bytes.size() < sizeof header + kPayload) return false;
  const char* const payload = &bytes[bytes.size() - kPayload];
  std::memcpy(&header, payload - sizeof header, sizeof header);
  return header.checksum == trace::checksum(ChunkType::end, payload, kPayload);
}

}  // namespace

Reader::Reader(std::istream& input, std::string name) : input_(input), name_(std::move(name)) {
  const trace::FileHeader expected;
  trace::FileHeader header;
  const size_t bytes = read(&header, sizeof header);
  if (bytes == 0) refuse(0, "the file is empty; was the disk full?");
  if (std::memcmp(header.magic, expected.magic, sizeof header.magic) != 0) {
    refuse(0, "this is not a gpumem trace; record one with GPUMEM_TRACE=FILE");
  }
  if (header.version != trace::kVersion) {
    refuse(sizeof header.magic, "the format is version " + to_string(header.version) +
                                    ", and this gpumem reads version " +
                                    to_string(trace::kVersion) +
                                    (header.version ? "; use a newer gpumem" : ""));
  }
}

void Reader::refuse(uint64_t offset, const std::string& cause) const {
  throw BadTrace(name_ + ": at byte " + to_string(offset) + ": " + cause);
}

size_t Reader::read(void* into, size_t bytes) {
  input_.read(static_cast<char*>(into),
              static_cast<std::streamsize>(std::min<uint64_t>(bytes, last_offset_ - offset_)));
  if (input_.bad()) refuse(offset_, std::generic_category().message(errno));
  const auto count = static_cast<size_t>(input_.gcount());
  offset_ += count;
  return count;
}

void Reader::rewind() {
  last_offset_ = offset_;
  offset_ = std::min<uint64_t>(sizeof(trace::FileHeader), last_offset_);
  input_.clear();
  input_.seekg(static_cast<std::streamoff>(offset_));
  unread_bytes_ = labels_read_ = latest_ns_ = 0;
  has_process_ = is_complete_ = false;
}

const Event* Reader::next() {
  do {
    while (unread_bytes_ == 0) {
      if (!read_chunk()) return nullptr;
    }
    std::memcpy(&event_, &payload_[payload_.size() - unread_bytes_], sizeof event_);
    unread_bytes_ -= sizeof event_;
  } while (!is_known(event_));
  check_event();
  return &event_;
}

bool Reader::read_chunk() {
  const uint64_t start = offset_;
  trace::ChunkHeader header{};
  const size_t header_bytes = read(&header, sizeof header);
  if (is_complete_ && header_bytes > 0) refuse(start, "damaged: data follows the end of the trace");
  if (header_bytes < sizeof header) return false;
  if (header.bytes > trace::kLargestPayload) {
    refuse(start, "damaged: a chunk of " + to_string(header.bytes) + " bytes passes the limit of " +
                      to_string(trace::kLargestPayload));
  }
  payload_.resize(header.bytes);
  if (const size_t bytes = read(payload_.data(), header.bytes); bytes < header.bytes) {
    if (!ends_a_trace({payload_.data(), bytes})) return false;
    refuse(start, "damaged: a chunk's size runs past the end of the trace");
  }
  if (header.checksum != trace::checksum(header.type, payload_.data(), header.bytes)) {
    refuse(start, "damaged: a chunk fails its checksum; the first " + to_string(start) +
                      " bytes still open as a trace that was cut short");
  }
  take_chunk(header.type, start);
  return true;
}

void Reader::take_chunk(ChunkType type, uint64_t offset) {
  const std::string_view payload(payload_.data(), payload_.size());
  const auto require_size = [&](bool is_right, const char* what) {
    if (is_right) return;
    refuse(offset, "damaged: " + to_string(payload.size()) + " bytes cannot be " + what);
  };
  if (has_process_ == (type == ChunkType::process)) {
    refuse(offset, "damaged: the process chunk must come first, and once");
  }
  switch (type) {
    case ChunkType::process:
      require_size(payload.size() - sizeof process_ <= trace::kLongestLabel, "a process chunk");
      std::memcpy(&process_, payload.data(), sizeof process_);
      program_ = trace::printable(payload.substr(sizeof process_));
      has_process_ = true;
      break;
    case ChunkType::label:
      require_size(!payload.empty() && payload.size() <= trace::kLongestLabel,
                   "a label, which has 1 to 255");
      if (++labels_read_ > trace::kMostLabels) refuse(offset, "damaged: over 65535 labels");
      if (labels_read_ == labels_.size()) labels_.push_back(trace::printable(payload));
      break;
    case ChunkType::events:
      require_size(payload.size() % sizeof(Event) == 0, "whole events of 56");
      unread_bytes_ = payload.size();
      break;
    case ChunkType::end: {
      uint64_t end_ns = 0;
      require_size(payload.size() == sizeof end_ns, "an end chunk");
      std::memcpy(&end_ns, payload.data(), sizeof end_ns);
      latest_ns_ = std::max(latest_ns_, since_start(end_ns));
      is_complete_ = true;
      break;
    }
  }
}

uint64_t Reader::since_start(uint64_t time_ns) const {
  return time_ns - std::min(time_ns, process_.start_ns);
}

void Reader::check_event() {
  const auto refuse_event = [&](const char* field, uint64_t value, const char* fault) {
    refuse(offset_ - unread_bytes_ - sizeof event_,
           std::string("damaged: an event's ") + field + ", " + to_string(value) + ", " + fault);
  };
  event_.time_ns = since_start(event_.time_ns);
  if (event_.time_ns < latest_ns_) refuse_event("time", event_.time_ns, "runs backwards");
  latest_ns_ = event_.time_ns;
  if (event_.label > labels_read_) refuse_event("label", event_.label, "is not defined");
  if (event_.bytes >= internal::kAbsurdBytes && event_.type != Type::out_of_memory) {
    refuse_event("size", event_.bytes, "exceeds any address space");
  }
}

}  // namespace gpumem::command
