// The layout of a trace file, as docs/trace-format.md defines it. The gpumem command reads by it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace gpumem::trace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "these structs are written as they are");

constexpr uint32_t kVersion = 1;
constexpr size_t kLargestPayload = size_t{64} * 1024;
constexpr size_t kLongestLabel = 255;
constexpr uint32_t kMostLabels = 65535;

struct FileHeader {
  char magic[8] = {'\x89', 'G', 'P', 'U', 'M', 'E', 'M', '\n'};
  uint32_t version = kVersion;
  uint32_t reserved = 0;
};

enum class ChunkType : uint32_t { process = 1, label = 2, events = 3, end = 4 };

struct ChunkHeader {
  ChunkType type;
  uint32_t bytes;
  uint64_t checksum;
};

// The program's name follows.
struct Process {
  uint64_t start_ns;
  uint64_t unix_ns;
  uint32_t pid;
  uint32_t library_version;
};

enum class Type : uint8_t {
  allocate = 1,
  free = 2,
  resize = 3,
  use = 4,
  copy = 5,
  wait = 6,
  reserved = 7,
  out_of_memory = 8,
  trim = 9,
  graph_gone = 10,
  region = 11,
  evicted = 12,
  finding = 13
};

// The flags of a finding.
enum class Fault : uint32_t { underrun = 1, write_after_free = 2, overrun = 3, bad_free = 4 };

inline const char* name_of(Fault fault) {
  constexpr const char* kNames[] = {"underrun", "write after free", "overrun", "bad free"};
  return kNames[static_cast<size_t>(fault) - 1];
}

// The flags of a region's event. The last two are moves of its pages, and the others are calls.
enum class RegionAction : uint32_t {
  create = 1,
  destroy = 2,
  acquire = 3,
  acquire_read_only = 4,
  release = 5,
  evict = 6,
  prefetch = 7,
  allocate = 8,
  left = 9,
  returned = 10
};

// Of a stream's id: it is that of a branch of a capture.
constexpr uint64_t kInCapture = uint64_t{1} << 63;

// Of an allocation. The lowest are those of its request.
constexpr uint32_t kRequestFlags = 7;
constexpr uint32_t kImported = 1U << 8;
constexpr unsigned kAlignmentShift = 24;
// Of a free.
constexpr uint32_t kDeferred = 1;
constexpr uint32_t kSync = 2;
// Of a copy.
constexpr uint32_t kAwaited = 1;
constexpr uint32_t kOfFile = 2;
// Of a wait.
constexpr uint32_t kForEvent = 1;
constexpr uint32_t kForDevice = 2;
// Of reserved memory.
constexpr uint32_t kOlderThanTrace = 1;

struct Event {
  uint64_t time_ns;
  uint64_t stream;
  uint64_t address;  // of a copy: its entries or rows
  uint64_t bytes;
  uint64_t extra;  // of an allocation: max_bytes; of a copy or a wait: its nanoseconds
  uint32_t thread;
  uint32_t label;
  uint32_t flags;
  uint16_t device;
  Type type;
  uint8_t kind;  // of a copy: its direction
};
static_assert(sizeof(Event) == 56);

// FNV-1a over 64-bit words, with a shift that lets high bits reach low ones. Every step is
// one-to-one, so damage within one word always shows.
inline uint64_t checksum(ChunkType type, const char* payload, size_t bytes) {
  uint64_t sum = 0xCBF29CE484222325;
  const auto mix = [&sum](uint64_t word) {
    sum = (sum ^ word) * 0x100000001B3;
    sum ^= sum >> 32;
  };
  mix(static_cast<uint64_t>(type) | uint64_t{bytes} << 32);
  uint64_t word = 0;
  for (; bytes >= sizeof word; payload += sizeof word, bytes -= sizeof word) {
    std::memcpy(&word, payload, sizeof word);
    mix(word);
  }
  if (bytes > 0) {
    word = 0;
    std::memcpy(&word, payload, bytes);
    mix(word);
  }
  return sum;
}

}  // namespace gpumem::trace
