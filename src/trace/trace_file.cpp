#include "trace/trace_file.hpp"

#include <algorithm>
#include <filesystem>

#include "os/process.hpp"
#include "trace/labels.hpp"
#include "trace/printable.hpp"

namespace gpumem::internal {
namespace {

constexpr size_t kWriteBytes = 256 * KiB;

[[noreturn]] void refuse(gpumem_status_t status, const char* verb, const std::string& path,
                         std::error_code error) {
  fail(status, "cannot %s the trace %s: %s", verb, trace::printable(path).c_str(),
       error.message().c_str());
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

TraceFile::TraceFile(const std::string& wanted_path) : path_(wanted_path) {
  for (int attempt = 1;; ++attempt) {
    const std::error_code error = file_.create(path_);
    if (!error) return;
    if (error != std::errc::file_exists)
      refuse(GPUMEM_ERROR_INVALID_ARGUMENT, "create", path_, error);
    std::error_code ignored;
    const auto taken = std::filesystem::status(std::filesystem::u8path(wanted_path), ignored);
    if (exists(taken) && !is_regular_file(taken)) {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "cannot create the trace %s: it is not a regular file",
           trace::printable(wanted_path).c_str());
    }
    path_ = wanted_path + '.' + std::to_string(process_id());
    if (attempt > 1) path_ += '-' + std::to_string(attempt);
  }
}

void TraceFile::begin() {
  const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
  const std::string process =
      bytes_of(trace::Process{monotonic_ns(), static_cast<uint64_t>(unix_time.count()),
                              process_id(), GPUMEM_VERSION}) +
      trace::printable(program_name().substr(0, trace::kLongestLabel));
  unwritten_ = bytes_of(trace::FileHeader{});
  add_chunk(trace::ChunkType::process, process.data(), process.size());
  write_out();
}

void TraceFile::append(const std::vector<trace::Event>& events) {
  for (const LabelId known = label_count(); written_labels_ < known;) {
    const std::string& text = label_text(++written_labels_);
    add_chunk(trace::ChunkType::label, text.data(), text.size());
  }
  constexpr size_t kPerChunk = trace::kLargestPayload / sizeof(trace::Event);
  for (size_t first = 0; first < events.size(); first += kPerChunk) {
    const size_t count = std::min(kPerChunk, events.size() - first);
    add_chunk(trace::ChunkType::events, &events[first], count * sizeof(trace::Event));
  }
  write_out();
}

void TraceFile::end() {
  const uint64_t now = monotonic_ns();
  add_chunk(trace::ChunkType::end, &now, sizeof now);
  write_out();
}

void TraceFile::add_chunk(trace::ChunkType type, const void* payload, size_t bytes) {
  const auto* const first = static_cast<const char*>(payload);
  unwritten_ += bytes_of(
      trace::ChunkHeader{type, static_cast<uint32_t>(bytes), trace::checksum(type, first, bytes)});
  unwritten_.append(first, bytes);
  if (unwritten_.size() >= kWriteBytes) write_out();
}

void TraceFile::write_out() {
  if (const std::error_code error = file_.append(unwritten_))
    refuse(GPUMEM_ERROR_SYSTEM, "write", path_, error);
  unwritten_.clear();
}

}  // namespace gpumem::internal
