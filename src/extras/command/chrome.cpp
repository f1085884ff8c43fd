// A trace in the Trace Event Format, written one event at a time.
#include <utility>

#include "extras/command/summary.hpp"
#include "extras/command/words.hpp"

namespace gpumem::command {
namespace {

double microseconds(uint64_t ns) { return static_cast<double>(ns) / 1e3; }

std::string name_of(const Event& event) {
  constexpr const char* kNames[] = {"allocate", "free",     "resize",        "use",  "copy",
                                    "wait",     "reserved", "out of memory", "trim", "graph gone"};
  constexpr const char* kRegionActions[] = {
      "create",           "destroy",  "acquire",  "acquire read-only", "release",
      "evict on request", "prefetch", "allocate", "eviction",          "return"};
  if (event.type == Type::region) return std::string("region: ") + kRegionActions[event.flags - 1];
  if (event.type == Type::finding) return trace::name_of(static_cast<trace::Fault>(event.flags));
  if (event.type == Type::copy) return std::string("copy ") + direction_text(event.kind);
  if (event.type == Type::wait && event.flags & trace::kForDevice) return "wait for the device";
  return kNames[static_cast<size_t>(event.type) - 1];
}

class Writer {
 public:
  Writer(const Reader& reader, std::ostream& out) : reader_(reader), out_(out) {}

  void write(const Event& event) {
    if (event.type == Type::reserved) return write_counter("reserved", event, event.bytes);
    if (event.type == Type::evicted) return write_counter("evicted", event, event.bytes);
    Json arguments = {{"bytes", event.bytes}, {"stream", event.stream}, {"device", event.device}};
    if (event.label) arguments["label"] = reader_.label(event.label);
    if (event.type == Type::region) arguments["region"] = event.address;
    Json item = {{"name", name_of(event)}, {"tid", event.thread}, {"args", std::move(arguments)}};
    const bool has_duration = event.type == Type::copy || event.type == Type::wait ||
                              (event.type == Type::region &&
                               event.flags >= static_cast<uint32_t>(trace::RegionAction::left));
    const uint64_t duration = has_duration ? std::min(event.extra, event.time_ns) : 0;
    if (has_duration) item["dur"] = microseconds(duration);
    emit(item, has_duration ? "X" : "i", event.time_ns - duration);
    follow_live_bytes(event);
  }

 private:
  void emit(Json& item, const char* phase, uint64_t time_ns) {
    item["ph"] = phase;
    item["ts"] = microseconds(time_ns);
    item["pid"] = reader_.process().pid;
    out_ << ",\n" << item;
  }

  void write_counter(const char* what, const Event& event, uint64_t bytes) {
    Json item = {{"name", pool_text(event.device, event.kind) + ' ' + what},
                 {"args", {{"bytes", bytes}}}};
    emit(item, "C", event.time_ns);
  }

  void follow_live_bytes(const Event& event) {
    if (event.type == Type::allocate) sizes_.try_emplace(event.address);
    const auto block = event.type <= Type::resize ? sizes_.find(event.address) : sizes_.end();
    if (block == sizes_.end()) return;
    uint64_t& live = live_[{event.device, event.kind}];
    const uint64_t bytes = event.type == Type::free ? 0 : event.bytes;
    live += bytes - std::exchange(block->second, bytes);
    if (event.type == Type::free) sizes_.erase(block);
    write_counter("live", event, live);
  }

  const Reader& reader_;
  std::ostream& out_;
  std::unordered_map<uint64_t, uint64_t> sizes_;
  std::map<std::pair<uint16_t, uint8_t>, uint64_t> live_;
};

}  // namespace

void write_chrome_events(Reader& reader, std::ostream& out) {
  out << "{\"traceEvents\":[\n"
      << Json{{"name", "process_name"},
              {"ph", "M"},
              {"pid", reader.process().pid},
              {"args", {{"name", reader.program()}}}};
  reader.rewind();
  Writer writer(reader, out);
  while (const Event* event = reader.next()) writer.write(*event);
  out << "\n]}\n";
}

}  // namespace gpumem::command
