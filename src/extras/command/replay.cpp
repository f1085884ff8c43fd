// gpumem replay: a trace's device allocations, run again through the real heaps on the host back
// end. Its memory is committed only when touched, and a replay writes to no block.
#include <algorithm>
#include <iostream>
#include <map>
#include <unordered_map>

#include "extras/command/commands.hpp"
#include "extras/command/graph_holdings.hpp"
#include "extras/command/reader.hpp"
#include "extras/command/replayed_regions.hpp"
#include "extras/command/stand_in.hpp"
#include "extras/command/trace_files.hpp"
#include "extras/command/words.hpp"
#include "gpumem/debug.h"
#include "gpumem/inspect.h"

namespace gpumem::command {
namespace {

// Past these, the trace's threads and streams share stand-ins: each costs a thread here.
constexpr size_t kMostThreads = 64;
constexpr size_t kMostStreams = 512;
constexpr int kMostDevices = 64;

bool is_replayed(const Event& event) {
  if (event.type == Type::copy || event.type == Type::evicted || event.type == Type::finding ||
      event.kind != GPUMEM_KIND_DEVICE)
    return false;
  if (event.type == Type::wait) return !(event.flags & trace::kForEvent);
  if (event.type == Type::reserved) return event.flags & trace::kOlderThanTrace;
  return event.type != Type::allocate || !(event.flags & trace::kImported);
}

// Without the call's name, or the free memory of a device that does not exist.
std::string shortage_message() {
  std::string message = gpumem_last_error();
  const size_t free_word = message.find("B free");
  if (free_word < message.find(';')) {
    const size_t comma = message.rfind(',', free_word);
    message.erase(comma, free_word + std::strlen("B free") - comma);
  }
  return message.substr(message.find(' ') + 1);
}

class Replay {
 public:
  explicit Replay(const Reader& reader) : reader_(reader) {}

  void run(const Event& event) {
    const uint64_t held_before = graphs_.bytes_on(event.device);
    graphs_.see(event);
    const uint64_t held = graphs_.bytes_on(event.device);
    if (held < held_before) note(hold_for_graphs(event, held), event);
    note(status_of(event), event);
    if (held > held_before) note(hold_for_graphs(event, held), event);
    if (event.type == Type::region || event.type == Type::allocate) regions.note_peak(event.device);
  }

  uint64_t allocations = 0;
  uint64_t shortages = 0;
  std::string first_shortage;
  ReplayedRegions regions;
  uint64_t peak_graph_bytes = 0;

 private:
  void note(gpumem_status_t status, const Event& event) {
    if (status != GPUMEM_ERROR_OUT_OF_MEMORY) return check(status);
    if (shortages++ > 0) return;
    first_shortage = "at " + time_text(event.time_ns) + " under \"" + reader_.label(event.label) +
                     "\": " + shortage_message();
  }

  // The host back end has no graphs, so one block stands in for all that they hold.
  gpumem_status_t hold_for_graphs(const Event& event, uint64_t bytes) {
    peak_graph_bytes = std::max(peak_graph_bytes, bytes);
    void*& block = graph_blocks_[event.device];
    check(gpumem_free_sync(block));
    check(gpumem_push_label("(held by graphs)"));
    const gpumem_status_t status = gpumem_malloc(&block, bytes, stream_of(event));
    gpumem_pop_label();
    return status;
  }

  gpumem_stream_t stream_of(const Event& event) {
    const size_t slot =
        slots_.try_emplace(event.stream, slots_.size()).first->second % kMostStreams;
    gpumem_stream_t& stream = streams_[{event.device, slot}];
    const gpumem_stream_options_t options{sizeof options, GPUMEM_DEVICE(event.device), 0};
    if (!stream) check(gpumem_stream_create(&stream, &options));
    return stream;
  }

  gpumem_status_t status_of(const Event& event) {
    switch (event.type) {
      case Type::allocate:
        return allocate(blocks_[event.address], event);
      case Type::reserved:
      case Type::out_of_memory:
        return allocate_unseen(event);
      case Type::region:
        return regions.run(event, stream_of(event));
      case Type::graph_gone:
        return GPUMEM_OK;
      case Type::trim:
        return gpumem_trim(event.device, event.extra);
      case Type::wait:
        return event.flags & trace::kForDevice ? gpumem_device_synchronize(event.device)
                                               : gpumem_stream_synchronize(stream_of(event));
      default:
        return follow(event);
    }
  }

  // The trace does not say how long these would live. Memory that is older than it stays to the
  // end, and a request that found no room is freed at once.
  gpumem_status_t allocate_unseen(const Event& event) {
    Event plain = event;
    plain.flags = 0;
    plain.extra = 0;
    void* block = nullptr;
    const gpumem_status_t status = allocate(block, plain);
    if (event.type == Type::out_of_memory) check(gpumem_free_sync(block));
    return status;
  }

  gpumem_status_t allocate(void*& block, const Event& event) {
    ++allocations;
    gpumem_request_t request{};
    request.struct_size = sizeof request;
    request.bytes = event.bytes;
    request.stream = stream_of(event);
    request.alignment = size_t{1} << (event.flags >> trace::kAlignmentShift & 63);
    request.max_bytes = event.extra;
    request.flags = event.flags & (GPUMEM_REQUEST_SYNC | GPUMEM_REQUEST_NO_WAIT);
    // A shareable block would be cleared, and so touched. A growable one takes the same room.
    if (event.flags & GPUMEM_REQUEST_SHAREABLE) request.max_bytes = event.bytes;
    request.region = regions.take_region_for(event.address);

    check(gpumem_free_sync(std::exchange(block, nullptr)));
    if (event.label) check(gpumem_push_label(reader_.label(event.label).c_str()));
    const gpumem_status_t status = ReplayedRegions::while_acquired(
        request.region, request.stream, [&] { return gpumem_malloc_ex(&block, &request); });
    if (event.label) gpumem_pop_label();
    return status;
  }

  gpumem_status_t resize(void*& block, const Event& event) {
    gpumem_pointer_info_t info{};
    info.struct_size = sizeof info;
    check(gpumem_get_pointer_info(&info, block));
    gpumem_stream_t const stream = stream_of(event);
    return ReplayedRegions::while_acquired(
        info.region, stream, [&] { return gpumem_realloc(&block, event.bytes, stream); });
  }

  gpumem_status_t follow(const Event& event) {
    const auto found = blocks_.find(event.address);
    if (found == blocks_.end()) return GPUMEM_OK;
    void* const block = found->second;
    if (event.type == Type::use) return gpumem_record_use(block, stream_of(event));
    if (event.type == Type::resize) return block ? resize(found->second, event) : GPUMEM_OK;
    blocks_.erase(found);
    if (event.flags & trace::kSync) return gpumem_free_sync(block);
    if (event.flags & trace::kDeferred) return gpumem_free_deferred(block);
    return gpumem_free(block, stream_of(event));
  }

  const Reader& reader_;
  std::unordered_map<uint64_t, void*> blocks_;
  GraphHoldings graphs_;
  std::unordered_map<uint16_t, void*> graph_blocks_;
  std::unordered_map<uint64_t, size_t> slots_;
  std::map<std::pair<uint16_t, size_t>, gpumem_stream_t> streams_;
};

// One thread runs at a time, so the order is the trace's and the answer repeatable.
void run_on_threads(Reader& reader, Replay& replay) {
  const auto next = [&] {
    const Event* event = reader.next();
    while (event && !is_replayed(*event)) event = reader.next();
    return event;
  };
  std::unordered_map<uint32_t, size_t> slots;
  std::map<size_t, StandIn> threads;
  for (const Event* event = next(); event;) {
    const uint32_t thread = event->thread;
    threads[slots.try_emplace(thread, slots.size()).first->second % kMostThreads].run([&] {
      for (; event && event->thread == thread; event = next()) replay.run(*event);
    });
  }
}

void set_up(int devices, const std::string& limit) {
  if (limit.find('%') != limit.npos) {
    throw std::runtime_error(
        "--limit takes a size such as 8GiB; there is no GPU to take a share of");
  }
  const std::string count = std::to_string(devices);
  const std::pair<const char*, const char*> settings[] = {{"backend", "host"},
                                                          {"trace", nullptr},
                                                          {"debug", nullptr},
                                                          {"host_devices", count.c_str()},
                                                          {"host_device_memory", "1TiB"},
                                                          {"memory_limit", limit.c_str()}};
  for (const auto& [name, value] : settings) check(gpumem_set_setting(name, value));
}

void print_peaks(int devices) {
  for (int device = 0; device < devices; ++device) {
    gpumem_stats_t stats{};
    stats.struct_size = sizeof stats;
    check(gpumem_get_stats(&stats, GPUMEM_KIND_DEVICE, device));
    if (stats.allocations == 0) continue;
    std::cout << "device " << device << ": peak " << size_text(stats.peak_live_bytes)
              << " live, peak " << size_text(stats.peak_reserved_bytes) << " reserved\n";
  }
}

}  // namespace

int replay(const std::string& trace, const std::string& limit) {
  std::ifstream file = open_trace(trace);
  Reader reader(file, trace);
  int devices = 1;
  uint64_t traced_shortages = 0;
  uint64_t older_bytes = 0;
  while (const Event* event = reader.next()) {
    if (!is_replayed(*event)) continue;
    devices = std::max(devices, event->device + 1);
    traced_shortages += event->type == Type::out_of_memory;
    if (event->type == Type::reserved) older_bytes += event->bytes;
  }
  if (devices > kMostDevices) throw BadTrace(trace + ": a replay has at most 64 devices");
  set_up(devices, limit);
  if (!reader.is_complete()) std::cout << "The trace was cut short; this covers what it has.\n";
  if (const std::string note = later_trace_note(trace); !note.empty()) std::cout << note << '\n';
  if (older_bytes) {
    std::cout << size_text(older_bytes)
              << " was reserved before the trace began, and counts as live throughout.\n";
  }
  if (traced_shortages) {
    std::cout << "In the traced run " << counted(traced_shortages, "allocation")
              << " found no room. With room, the program might have asked for more.\n";
  }

  reader.rewind();
  Replay replay(reader);
  run_on_threads(reader, replay);
  print_peaks(devices);
  if (replay.peak_graph_bytes)
    std::cout << "Graphs held up to " << size_text(replay.peak_graph_bytes)
              << ", which counts as live.\n";
  if (replay.regions.count()) {
    std::cout << "Of " << counted(replay.regions.count(), "region") << ", up to "
              << size_text(replay.regions.peak_evicted_bytes()) << " was off the device.\n";
  }
  const std::string room = limit == "none" ? "" : " in " + limit;
  if (replay.shortages == 0) {
    std::cout << "Fits" << room << ": " << counted(replay.allocations, "allocation") << ".\n";
    return 0;
  }
  std::cout << "Does not fit" << room << ": " << count_text(replay.shortages) << " of "
            << counted(replay.allocations, "allocation") << " failed, first "
            << replay.first_shortage << '\n';
  return kExitNo;
}

}  // namespace gpumem::command
