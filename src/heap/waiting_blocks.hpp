// A heap's freed blocks that even the heap itself may not reuse yet. Under that heap's lock.
#pragma once

#include "base/intrusive_list.hpp"
#include "placement/block.hpp"
#include "sync/fence.hpp"

namespace gpumem::internal {

class WaitingBlocks {
 public:
  // There is a queue for each kind of wait that a block's fences need, so that blocks which wait
  // for long never hide those that are soon done. The queue for no such wait has the blocks that
  // await the heap's own timeline, oldest first.
  static constexpr Wait kForOwnTimeline = Wait::none;
  static constexpr Wait kForFences[] = {Wait::event, Wait::device, Wait::never};

  void add(Block& block, Wait queue) noexcept {
    block.state = Block::State::waiting;
    block.queue = static_cast<uint8_t>(queue);
    queues_[block.queue].blocks.push_back(block);
    queues_[block.queue].bytes += block.size;
    bytes_ += block.size;
  }
  void remove(Block& block) noexcept {
    GPUMEM_ASSERT(block.state == Block::State::waiting);
    block.state = Block::State::claimed;
    queues_[block.queue].blocks.remove(block);
    queues_[block.queue].bytes -= block.size;
    bytes_ -= block.size;
  }

  const IntrusiveList<Block>& in(Wait queue) const { return at(queue).blocks; }
  size_t bytes_in(Wait queue) const { return at(queue).bytes; }
  size_t bytes() const { return bytes_; }
  bool awaits_other_timelines() const { return bytes_ > bytes_in(kForOwnTimeline); }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Queue& queue : queues_) {
      for (Block* block = queue.blocks.front(); block; block = block->next) visit(*block);
    }
  }

  // Of the blocks that a wait of at most `reach` would free, in a heap whose timeline has ended.
  void add_fences_in_reach(Wait reach, FenceSet& fences) const {
    for_each([&](const Block& block) {
      if (block.taken.fences->wait_needed() <= reach) fences.add(*block.taken.fences);
    });
  }

 private:
  struct Queue {
    IntrusiveList<Block> blocks;
    size_t bytes = 0;
  };

  const Queue& at(Wait queue) const { return queues_[static_cast<size_t>(queue)]; }

  size_t bytes_ = 0;
  Queue queues_[4];
};

}  // namespace gpumem::internal
