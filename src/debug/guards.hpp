// The bytes that debug mode writes around and into blocks, and finding those that changed.
#pragma once

#include <unordered_map>

#include "debug/findings.hpp"

namespace gpumem::internal {

// After a block. The guard before it is as long as the block's alignment.
constexpr size_t kRearGuard = 256;

struct GuardedBlock {
  Address outer() const { return origin.address - front; }

  Origin origin;
  size_t front;
  Context* context;
  bool is_announced;  // to tools, which can be told only about some segments
};

// The caller serialises all calls. Those without a stream are complete on return.
class Guards {
 public:
  explicit Guards(Findings& findings) : findings_(findings) {}

  // Writes both guards, and the poison of a fresh block.
  void arm(const GuardedBlock& block);
  void arm(const GuardedBlock& block, Stream stream);
  void poison_freed(const GuardedBlock& block);
  void poison_freed(const GuardedBlock& block, Stream stream);

  // Each notes what it finds, and then mends it so that it is found once.
  void examine_guards(const GuardedBlock& block);
  void examine_poison(const GuardedBlock& block);

 private:
  enum class Part : uint8_t { front, body, rear };
  struct Range {
    Address begin;
    size_t bytes;
  };
  class Exposure;

  static Range range_of(const GuardedBlock& block, Part part);
  Stream side_stream(Context& context);
  void write(const GuardedBlock& block, Part part, unsigned char byte, Stream stream);
  template <class Write>
  void on_side_stream(const GuardedBlock& block, Write write);
  void examine(const GuardedBlock& block, Part part, unsigned char expected);
  void add_finding(const GuardedBlock& block, Part part, size_t changed, Address first);

  std::unordered_map<const Context*, Stream> side_streams_;
  std::vector<unsigned char> seen_;
  Findings& findings_;
};

}  // namespace gpumem::internal
