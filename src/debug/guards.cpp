#include "debug/guards.hpp"

#include <algorithm>

namespace gpumem::internal {
namespace {

constexpr unsigned char kGuardByte = 0xFD;
// Not a number in every floating-point format, so that reading it spoils the result visibly.
constexpr unsigned char kFreshByte = 0xFF;
constexpr unsigned char kFreedByte = 0xDD;
constexpr size_t kReadStep = 4 * MiB;

bool is_on_host(const GuardedBlock& block) { return block.origin.kind == GPUMEM_KIND_PINNED; }

}  // namespace

// Lets gpumem itself touch bytes that a tool would otherwise report as outside every block.
class Guards::Exposure {
 public:
  Exposure(const GuardedBlock& block, Range range) : block_(block), begin_(range.begin) {
    if (block_.is_announced) block_.context->announce_block(range.begin, range.bytes);
  }
  Exposure(const Exposure&) = delete;
  Exposure& operator=(const Exposure&) = delete;
  ~Exposure() {
    if (block_.is_announced) block_.context->retract_block(begin_);
  }

 private:
  const GuardedBlock& block_;
  Address begin_;
};

Guards::Range Guards::range_of(const GuardedBlock& block, Part part) {
  const Origin& body = block.origin;
  if (part == Part::front) return {block.outer(), block.front};
  return part == Part::body ? Range{body.address, body.bytes}
                            : Range{body.address + body.bytes, kRearGuard};
}

Stream Guards::side_stream(Context& context) {
  Stream& stream = side_streams_[&context];
  if (!stream) stream = context.create_stream(0);
  return stream;
}

void Guards::write(const GuardedBlock& block, Part part, unsigned char byte, Stream stream) {
  const Range range = range_of(block, part);
  if (is_on_host(block)) {
    std::memset(pointer_to(range.begin), byte, range.bytes);
    return;
  }
  Pattern pattern;
  pattern.fill(byte);
  const Exposure exposure(block, range);
  block.context->fill(range.begin, pattern, range.bytes, stream);
}

template <class Write>
void Guards::on_side_stream(const GuardedBlock& block, Write write) {
  Stream const stream = side_stream(*block.context);
  Cleanup outlast_the_work([&] { block.context->drain(stream); });
  write(stream);
  block.context->wait_for(stream);
  outlast_the_work.dismiss();
}

void Guards::arm(const GuardedBlock& block, Stream stream) {
  write(block, Part::front, kGuardByte, stream);
  write(block, Part::body, kFreshByte, stream);
  write(block, Part::rear, kGuardByte, stream);
  if (block.is_announced) block.context->announce_block(block.origin.address, block.origin.bytes);
}

void Guards::arm(const GuardedBlock& block) {
  on_side_stream(block, [&](Stream stream) { arm(block, stream); });
}

void Guards::poison_freed(const GuardedBlock& block, Stream stream) {
  if (block.is_announced) block.context->retract_block(block.origin.address);
  write(block, Part::body, kFreedByte, stream);
}

void Guards::poison_freed(const GuardedBlock& block) {
  on_side_stream(block, [&](Stream stream) { poison_freed(block, stream); });
}

void Guards::examine_guards(const GuardedBlock& block) {
  examine(block, Part::front, kGuardByte);
  examine(block, Part::rear, kGuardByte);
}

void Guards::examine_poison(const GuardedBlock& block) { examine(block, Part::body, kFreedByte); }

void Guards::examine(const GuardedBlock& block, Part part, unsigned char expected) {
  const Range range = range_of(block, part);
  size_t changed = 0;
  Address first = 0;
  for (size_t offset = 0; offset < range.bytes; offset += kReadStep) {
    const Address from = range.begin + offset;
    const size_t bytes = std::min(kReadStep, range.bytes - offset);
    seen_.resize(std::max(seen_.size(), bytes));
    unsigned char* const seen = seen_.data();
    if (is_on_host(block)) {
      std::memcpy(seen, pointer_to(from), bytes);
    } else {
      const Exposure exposure(block, range);
      on_side_stream(block, [&](Stream stream) {
        block.context->copy({address_of(seen)}, {from}, bytes, GPUMEM_D2H, stream);
      });
    }
    if (seen[0] == expected && std::memcmp(seen, seen + 1, bytes - 1) == 0) continue;
    for (size_t i = 0; i < bytes; ++i) {
      if (seen[i] != expected && changed++ == 0) first = from + i;
    }
  }
  if (changed == 0) return;
  add_finding(block, part, changed, first);
  on_side_stream(block, [&](Stream stream) { write(block, part, expected, stream); });
}

void Guards::add_finding(const GuardedBlock& block, Part part, size_t changed, Address first) {
  using trace::Fault;
  constexpr Fault kFaults[] = {Fault::underrun, Fault::write_after_free, Fault::overrun};
  findings_.add_stray_write(kFaults[static_cast<size_t>(part)], block.origin, changed,
                            static_cast<ptrdiff_t>(first - block.origin.address));
}

}  // namespace gpumem::internal
