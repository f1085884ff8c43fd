// Reads traces by the offsets in docs/trace-format.md rather than by the library's structs, so that
// a change to the format fails here.
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "inspect/support.hpp"
#include "support/own_region.hpp"

using namespace test;

namespace {

enum Type {
  kAllocate = 1,
  kFree,
  kResize,
  kUse,
  kCopy,
  kWait,
  kReserved,
  kOutOfMemory,
  kTrim,
  kGraphGone,
  kRegion,
  kEvicted
};

struct Event {
  uint64_t time, stream, address, bytes, extra, thread, label, flags, device, type, kind;
};

struct Trace {
  explicit Trace(const std::string& path) {
    std::ostringstream whole;
    whole << std::ifstream(path).rdbuf();
    const std::string file = whole.str();
    const auto field = [&](size_t offset, size_t bytes) {
      uint64_t value = 0;
      std::memcpy(&value, &file.at(offset), bytes);
      return value;
    };
    REQUIRE(file.substr(0, 12) == std::string("\x89GPUMEM\n\1\0\0\0", 12));
    for (size_t at = 32, end = 0; at <= file.size(); at = end + 16) {
      const uint64_t type = field(at - 16, 4);
      end = at + field(at - 12, 4);
      if (end > file.size()) break;
      if (type == 2) labels.push_back(file.substr(at, end - at));
      for (; type == 3 && at < end; at += 56) {
        events.push_back({field(at, 8), field(at + 8, 8), field(at + 16, 8), field(at + 24, 8),
                          field(at + 32, 8), field(at + 40, 4), field(at + 44, 4),
                          field(at + 48, 4), field(at + 52, 2), field(at + 54, 1),
                          field(at + 55, 1)});
      }
      has_end = type == 4;
    }
  }

  std::vector<Event> of(Type type) const {
    std::vector<Event> found;
    for (const Event& event : events) {
      if (event.type == type) found.push_back(event);
    }
    return found;
  }

  std::vector<std::string> labels{""};
  std::vector<Event> events;
  bool has_end = false;
};

struct Tracing : SlateWithStream {
  Tracing() {
    // Before gpumem has started, the setting is only noted, and no file is opened.
    ok(gpumem_init(0));
    REQUIRE(mkdtemp(folder.data()));
    path = folder + "/Run.trace";
    ok(gpumem_set_setting("trace", path.c_str()));
  }
  ~Tracing() {
    gpumem_set_setting("trace", nullptr);
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
  Trace finish() const {
    ok(gpumem_set_setting("trace", nullptr));
    return Trace(path);
  }

  std::string folder = std::filesystem::temp_directory_path() / "gpumem-XXXXXX";
  std::string path;
};

std::string trace_setting() {
  char value[4096];
  ok(gpumem_get_setting(value, sizeof value, "trace"));
  return value;
}

}  // namespace

TEST_CASE_METHOD(Tracing, "a trace has each call with its thread, stream and label", "[trace]") {
  const OwnStream other;
  const Labelled label("points");
  const Bytes data = noise(1000);
  void* block = allocate(1000, stream);
  ok(gpumem_h2d(block, data.data(), 1000, stream));
  ok(queue(cut(block, data.data(), 600), GPUMEM_H2D, stream));
  ok(gpumem_realloc(&block, 999, stream));
  ok(gpumem_record_use(block, other));
  ok(gpumem_stream_synchronize(other));
  on_thread([&] { ok(gpumem_free_sync(block)); }).get();
  void* none = nullptr;
  CHECK(gpumem_malloc(&none, 4096 * GiB, stream) == GPUMEM_ERROR_OUT_OF_MEMORY);
  CHECK(Trace(path).of(kOutOfMemory).at(0).bytes == 4096 * GiB);

  const Trace trace = finish();
  CHECK(trace.has_end);
  const Event allocation = trace.of(kAllocate).at(0);
  CHECK(allocation.address == reinterpret_cast<uintptr_t>(block));
  CHECK(allocation.bytes == 1000);
  CHECK(allocation.flags == 8 << 24);
  CHECK(allocation.thread == static_cast<uint64_t>(syscall(SYS_gettid)));
  CHECK(trace.labels.at(allocation.label) == "points");
  CHECK(trace.of(kReserved).at(0).bytes == stats().peak_reserved_bytes);
  const std::vector<Event> copies = trace.of(kCopy);
  REQUIRE(copies.size() == 2);
  CHECK(std::tie(copies[0].bytes, copies[0].address, copies[0].flags) == std::tuple(1000, 1, 1));
  CHECK(std::tie(copies[1].bytes, copies[1].address, copies[1].flags) == std::tuple(600, 12, 0));
  CHECK(copies[0].kind == GPUMEM_H2D);
  CHECK(copies[0].extra > 0);
  CHECK(copies[0].stream == allocation.stream);
  CHECK(trace.of(kResize).at(0).bytes == 999);
  CHECK(trace.of(kUse).at(0).stream != allocation.stream);
  CHECK(trace.of(kWait).at(0).stream == trace.of(kUse).at(0).stream);
  CHECK(trace.of(kWait).at(1).flags == 2);
  CHECK(trace.of(kFree).at(0).flags == 2);
  CHECK(trace.of(kFree).at(0).thread != allocation.thread);
}

TEST_CASE_METHOD(Tracing, "threads that share addresses are traced in order", "[trace]") {
  constexpr size_t kPairs = 20'000;
  const auto work = [&] {
    for (size_t i = 0; i < kPairs; ++i) ok(gpumem_free(allocate(256, stream), stream));
  };
  std::future<void> threads[] = {on_thread(work), on_thread(work), on_thread(work)};
  for (auto& thread : threads) thread.get();
  const Trace trace = finish();
  CHECK(trace.of(kFree).size() == 3 * kPairs);
  std::set<uint64_t> live;
  uint64_t latest = 0;
  size_t faults = 0;
  for (const Event& event : trace.events) {
    faults += event.time < std::exchange(latest, event.time);
    if (event.type == kAllocate) faults += !live.insert(event.address).second;
    if (event.type == kFree) faults += !live.erase(event.address);
  }
  CHECK(faults == 0);
}

TEST_CASE_METHOD(Tracing, "a trace never takes a file that exists", "[trace]") {
  CHECK(trace_setting() == path);
  CHECK_INVALID(gpumem_set_setting("trace", (path + "/below").c_str()), "Not a directory");
  CHECK_INVALID(gpumem_set_setting("trace", folder.c_str()), "not a regular file");
  ok(gpumem_free(allocate(1, stream), stream));
  CHECK(eventually([&] { return Trace(path).of(kFree).size() == 1; }));
  const std::string second = path + '.' + std::to_string(getpid());
  for (const std::string& expected : {second, second + "-2"}) {
    ok(gpumem_set_setting("trace", path.c_str()));
    CHECK(trace_setting() == expected);
  }
  CHECK(finish().of(kFree).size() == 1);
  CHECK(trace_setting() == "none");
}

TEST_CASE_METHOD(Tracing, "a program outlives a trace that cannot grow", "[trace]") {
  if (ran_in_own_process()) return;
  const Printed printed;
  const rlimit small{200 * KiB, 200 * KiB};
  REQUIRE(setrlimit(RLIMIT_FSIZE, &small) == 0);
  for (int i = 0; i < 10'000; ++i) ok(gpumem_free(allocate(256, stream), stream));
  const Trace trace = finish();
  CHECK(printed.has("File too large; the trace ends here"));
  CHECK_FALSE(trace.has_end);
  CHECK(trace.events.size() > 2000);
}

TEST_CASE_METHOD(Tracing, "a trace names a capture's branch, and its graph's end",
                 "[trace][graph]") {
  capture(stream, [&] { ok(gpumem_free(allocate(KiB, stream), stream)); });
  REQUIRE(eventually([] { return stats().graph_bytes == 0; }));
  const Trace trace = finish();
  const uint64_t branch = trace.of(kAllocate).at(0).stream;
  CHECK(branch >> 63 == 1);
  CHECK(trace.of(kFree).at(0).stream == branch);
  CHECK(trace.of(kGraphGone).at(0).stream == branch);
}

TEST_CASE_METHOD(Tracing, "a trace has a region's calls and moves", "[trace][region]") {
  OwnRegion region(-3, 0, "submap");
  void* const block = region.fill(MiB, 1, stream);
  region.evict();
  ok(gpumem_region_prefetch(region));
  CHECK(region.holds(block, 1, MiB, stream));
  ok(region.destroy());

  const Trace trace = finish();
  const std::vector<Event> events = trace.of(kRegion);
  std::vector<uint64_t> actions;
  for (const Event& event : events) {
    actions.push_back(event.flags);
    CHECK(event.address == reinterpret_cast<uintptr_t>(gpumem_region_t{region}));
    CHECK(trace.labels.at(event.label) == "submap");
  }
  REQUIRE(actions == std::vector<uint64_t>{1, 3, 8, 5, 9, 6, 10, 7, 4, 5, 2});
  CHECK(static_cast<int32_t>(events[0].extra) == -3);
  CHECK(events[2].extra == reinterpret_cast<uintptr_t>(block));
  CHECK(events[4].bytes == MiB);
  CHECK(events[6].bytes == MiB);
  CHECK(trace.of(kEvicted).at(0).bytes == 2 * MiB);
  CHECK(trace.of(kEvicted).at(1).bytes == 0);
}
