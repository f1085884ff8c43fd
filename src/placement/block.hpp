// A block is a range of addresses. Its descriptor lives on the host, which cannot touch the range.
#pragma once

#include <atomic>

#include "placement/freed_at.hpp"

namespace gpumem::internal {

// The alignment of every block, and the step of its size.
constexpr size_t kUnit = 256;

// Blocks of very different sizes have very different lives, and one small survivor would keep a
// large page from going back. So each zone has address ranges of its own.
enum class Zone : uint8_t {
  small,
  large,
  // Large blocks in fixed chunks. Part of a chunk cannot be given back, so one serves only a
  // request of nearly its own size.
  whole_chunk,
  // A range that serves one block and then goes: a growable, shareable or imported one.
  dedicated
};
constexpr size_t kZones = 4;
// Those whose free memory can serve another block.
constexpr Zone kSharedZones[] = {Zone::whole_chunk, Zone::large, Zone::small};

class FenceSet;

// Descriptors are reused but never freed, so a stale pointer to one is safe to follow to its
// `owner`. Everything else in it belongs to the holder of that owner's lock.
struct alignas(32) Block {
  // An arena knows the first two. To it, a block in any other state is simply taken.
  enum class State : uint8_t {
    edge,     // no block: it marks where a run of the arena's addresses starts or ends
    free,     // merged with its free neighbours
    cached,   // free, but kept whole for the next request of its size
    live,     // a caller holds it
    waiting,  // freed, but its heap may not reuse it until its fences pass
    claimed   // out of use while the cold path or debug mode works on it
  };

  // What a taken block's heap notes about it.
  struct Taken {
    size_t bytes;      // as asked for
    FenceSet* fences;  // of work on other timelines than the heap's; owned, and usually null
    Epoch freed_at;    // on the heap's timeline
  };

  Address end() const { return address + size; }
  Span span() const { return {address, end()}; }
  bool is_between_live_blocks() const {
    return left->state == State::live && right->state == State::live;
  }

  void* owner;
  Address address;
  size_t size;
  State state;
  Zone zone;
  bool starts_range;  // so it never merges to the left, even if another range ends there
  // Its heap's notes on a taken block. They stand outside `Taken` to fill the padding here.
  uint8_t alignment_log2;
  uint8_t queue;        // which of the heap's queues a waiting block is in
  bool has_stale_tail;  // it shrank within its last unit, where other streams may still write
  union {
    Taken taken{};
    FreedAt free;
  };
  Block* left;
  Block* right;
  // In a bin, in a size class, among the waiting blocks or among the spare descriptors.
  Block* next;
  union {
    Block* previous;
    std::atomic<Block*>* listed_in;  // where a live or cached block is found by its address
  };
};
static_assert(sizeof(Block) == 96, "with many blocks alive, each line of one is a cache miss");

}  // namespace gpumem::internal
