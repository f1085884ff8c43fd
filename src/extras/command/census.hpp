// What a trace adds up to. Its memory grows with the live blocks, not with the events.
#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "extras/command/advice.hpp"
#include "extras/command/graph_holdings.hpp"

namespace gpumem::command {

struct Holding {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

// One label's part of a pool.
struct Account {
  Holding live;  // at the end
  Holding at_peak;
  uint64_t peak_bytes = 0;
  uint64_t allocations = 0;
  size_t band = 0;
};

// The largest holders each have a band of the timeline, and the rest share the last.
constexpr size_t kBands = 8;
constexpr size_t kSlices = 500;

// A slice of time, at the moment when the most was live in it. The three figures after `live` are
// each the most in it.
struct Sample {
  uint64_t live = 0;
  uint64_t reserved = 0;
  uint64_t evicted = 0;
  uint64_t in_graphs = 0;
  std::array<uint64_t, kBands> bands{};
};

// One kind of memory on one device.
struct Pool {
  uint16_t device = 0;
  uint8_t kind = 0;
  Holding live;
  uint64_t peak_live = 0;
  uint64_t peak_ns = 0;
  uint64_t peak_event = 0;
  uint64_t peak_reserved = 0;
  uint64_t peak_evicted = 0;
  uint64_t peak_in_graphs = 0;
  uint64_t older_bytes = 0;  // reserved when the trace began
  uint64_t allocations = 0;
  std::map<uint32_t, Account> accounts;

  std::vector<uint32_t> banded_labels;
  Sample now;
  std::vector<Sample> timeline;
};

struct Copies {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  // Only a call that waits knows how long its copy took.
  uint64_t awaited_bytes = 0;
  uint64_t awaited_ns = 0;
};

struct Waits {
  uint64_t calls = 0;
  uint64_t ns = 0;
};

struct Moves {
  uint64_t count = 0;
  uint64_t copied_bytes = 0;
  uint64_t ns = 0;
};

// The regions that have one label.
struct RegionGroup {
  uint64_t created = 0;
  uint64_t acquires = 0;
  Moves out;
  Moves back;
};

class Census {
 public:
  static constexpr size_t kMostPools = 16;
  static constexpr size_t kMostFindings = 20;

  // Reads the trace twice: for the peaks, and then for who held what around them.
  explicit Census(Reader& reader);

  uint64_t events = 0;
  // Where the timelines start. Before it, there is only the start-up of the device.
  uint64_t first_event_ns = 0;
  uint64_t unmatched_frees = 0;
  std::vector<Pool*> largest_pools;
  std::map<uint32_t, Pool> pools;
  // By direction, and then by whether a copy is under 64 KiB, under 4 MiB, or larger.
  std::array<std::array<Copies, 3>, 3> copies{};
  // For a stream, an event, the device.
  std::array<Waits, 3> waits{};
  std::map<uint32_t, RegionGroup> regions;
  // Those of debug mode.
  uint64_t findings = 0;
  std::vector<Event> first_findings;
  Advisor advisor;

 private:
  struct Block {
    uint64_t bytes;
    uint32_t pool;
    uint32_t label;
  };
  struct Change {
    Pool* pool;
    Account* account;
  };

  Pool& pool_of(const Event& event);
  // Null pointers if the event changes no pool.
  Change apply(const Event& event);
  Change change(const Block& block, uint64_t new_bytes, int blocks);
  Change apply_to_blocks(const Event& event);
  void count(const Event& event);
  void count_region(const Event& event);
  void choose_bands();
  void draw(Reader& reader);

  std::unordered_map<uint64_t, Block> blocks_;
  GraphHoldings graphs_;
};

}  // namespace gpumem::command
