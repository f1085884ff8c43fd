#include "debug/debugger.hpp"

#include <algorithm>
#include <utility>

namespace gpumem::internal {
namespace {

// What a lost or faulted device held cannot be examined, and the caller's own calls will say why.
template <class Action>
bool succeeds(Action action) noexcept {
  try {
    action();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

// The guard before a block is as long as its alignment.
void Debugger::hide_guards(BlockView& block, Address asked) {
  if (block.is_dedicated || block.heap->region()) return;
  block.begin += block.alignment;
  block.bytes -= block.alignment + kRearGuard;
  if (asked >= block.begin) return;
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is %zu bytes before a block", pointer_to(asked),
       block.begin - asked);
}

// Small blocks count as larger, which bounds how many there are.
size_t Debugger::weight_of(const Entry& entry) {
  return std::max(entry.block.origin.bytes, 64 * KiB);
}

size_t Debugger::limit() const {
  return directory_.settings().get<size_t>(Setting::debug_quarantine);
}

Address Debugger::admit(Address outer, size_t front, const gpumem_request_t& request,
                        const StreamRef& stream) {
  Block* const descriptor = directory_.table().starting_at(outer);
  const Heap& heap = Heap::of(*descriptor);
  Context& context = stream.context();
  const Address address = outer + front;
  Origin origin{address,          request.bytes,   request.kind,
                context.device(), current_label(), this_call_stack()};
  const bool is_announced = front && heap.pool().source.announces_chunks();
  Entries fresh{{{std::move(origin), front, &context, is_announced}, descriptor}};

  const std::lock_guard working(work_);
  if (front) {
    // A busy stream may still be using its own heap's memory. All other memory is idle.
    const bool is_in_order = heap.is_stream_ordered() && stream.is_executing() && !stream.is_idle();
    const GuardedBlock& block = fresh.front().block;
    is_in_order ? guards_.arm(block, stream.handle) : guards_.arm(block);
  }
  const std::lock_guard lock(books_);
  const auto [known, is_new] = by_address_.try_emplace(address, fresh.begin());
  // A block that went with its context was never freed.
  if (!is_new) live_.erase(std::exchange(known->second, fresh.begin()));
  fresh.front().number = ++admitted_;
  live_.splice(live_.end(), fresh);
  return address;
}

void Debugger::note_resized(Address address, size_t bytes) {
  const std::lock_guard lock(books_);
  const auto found = by_address_.find(address);
  if (found != by_address_.end()) found->second->block.origin.bytes = bytes;
}

void Debugger::withhold(Address address, const Ending& ending,
                        const std::function<void()>& free_unguarded) {
  const std::lock_guard lock(books_);
  auto found = by_address_.upper_bound(address);
  if (found == by_address_.begin() || (--found)->first != address) {
    const bool is_inside =
        found != by_address_.end() && address - found->first < found->second->block.origin.bytes;
    refuse_free(address, is_inside ? found->first : 0);
  }
  const Entries::iterator entry = found->second;
  if (entry->block.front) {
    entry->fences = entry->heap().withhold(*entry->descriptor, ending);
    just_freed_.splice(just_freed_.end(), live_, entry);
  } else {
    free_unguarded();
    live_.erase(entry);
  }
  by_address_.erase(found);
}

// True once the block's work is done, its guards are examined, and it is poisoned.
bool Debugger::settle(Entry& entry, const StreamRef* stream) {
  if (entry.fences.poll()) {
    if (!entry.is_poisoned) guards_.poison_freed(entry.block);
    guards_.examine_guards(entry.block);
    return true;
  }
  // If only this stream has work on it, the poison can go in now, ahead of any stray write.
  const std::vector<Fence>& fences = entry.fences.fences();
  const auto is_own_or_passed = [&](const Fence& fence) {
    return fence.timeline == stream->timeline || fence.has_passed();
  };
  if (stream && !entry.is_poisoned && std::all_of(fences.begin(), fences.end(), is_own_or_passed) &&
      entry.block.origin.kind == GPUMEM_KIND_DEVICE && entry.block.context == &stream->context()) {
    Cleanup outlast_the_fill([&] { stream->context().drain(stream->handle); });
    guards_.poison_freed(entry.block, stream->handle);
    entry.is_poisoned = true;
    entry.fences.add(stream->mark());
    outlast_the_fill.dismiss();
  }
  return false;
}

// Returns how many there were.
size_t Debugger::take_just_freed() noexcept {
  const std::lock_guard lock(books_);
  const size_t count = just_freed_.size();
  for (const Entry& entry : just_freed_) settling_weight_ += weight_of(entry);
  settling_.splice(settling_.begin(), just_freed_);
  return count;
}

void Debugger::advance(const StreamRef* stream, size_t most_revisited,
                       size_t keep_weight) noexcept {
  const Cleanup after_unlocking([&] { findings_.print_new(); });
  const std::lock_guard working(work_);
  const size_t fresh = take_just_freed();
  if (stream && !settling_.empty()) succeeds([&] { stream->is_idle(); });

  for (size_t left = fresh + std::min(settling_.size() - fresh, most_revisited); left > 0; --left) {
    const auto entry = settling_.begin();
    const size_t weight = weight_of(*entry);
    bool is_settled = false;
    if (!succeeds([&] { is_settled = settle(*entry, stream); }) && entry->fences.have_passed()) {
      entry->heap().restore(*entry->descriptor);
      settling_.erase(entry);
    } else if (is_settled) {
      resting_weight_ += weight;
      // One that can never stay leaves first, so that it does not push all the others out.
      resting_.splice(weight > limit() ? resting_.begin() : resting_.end(), settling_, entry);
    } else {
      settling_.splice(settling_.end(), settling_, entry);
      continue;
    }
    settling_weight_ -= weight;
  }
  stuck_weight_ = std::min(stuck_weight_.load(), settling_weight_.load());

  for (; resting_weight_ > keep_weight; resting_.pop_front()) {
    const Entry& oldest = resting_.front();
    succeeds([&] {
      guards_.examine_poison(oldest.block);
      guards_.examine_guards(oldest.block);
    });
    oldest.heap().restore(*oldest.descriptor);
    resting_weight_ -= weight_of(oldest);
  }
}

void Debugger::tend(const StreamRef* stream) noexcept {
  // Or freeing many blocks that await a device-wide wait would take quadratic time.
  constexpr size_t kMostRevisited = 64;
  advance(stream && stream->is_executing() ? stream : nullptr, kMostRevisited, limit());
}

void Debugger::relieve(const StreamRef& stream) {
  if (settling_weight_ <= stuck_weight_ + std::max(limit(), 256 * MiB)) return;
  stream.memory().clock().wait_sparing_captures();
  advance(&stream, kAll, limit());
  stuck_weight_ = settling_weight_.load();
}

void Debugger::empty_quarantine(Wait reach) {
  advance(nullptr, kAll, 0);
  if (reach != Wait::device || settling_weight_ == 0) return;
  directory_.for_each_memory(Directory::kAllDevices,
                             [](ContextMemory& memory) { memory.clock().wait_sparing_captures(); });
  advance(nullptr, kAll, 0);
}

void Debugger::check() {
  std::unique_lock lock(books_);
  // The guards of later blocks may still be on their way.
  const uint64_t last_armed = admitted_;
  lock.unlock();
  directory_.for_each_memory(Directory::kAllDevices,
                             [](ContextMemory& memory) { memory.clock().wait_for_device(); });
  advance(nullptr, kAll, limit());
  examine_all(last_armed);
  findings_.report();
}

void Debugger::examine_all(uint64_t last_armed) {
  const Cleanup after_unlocking([&] { findings_.print_new(); });
  const std::lock_guard working(work_);
  std::vector<const GuardedBlock*> blocks;
  std::unique_lock lock(books_);
  for (const Entries* entries : {&live_, &just_freed_, &settling_, &resting_}) {
    for (const Entry& entry : *entries) {
      if (entry.block.front && entry.number <= last_armed) blocks.push_back(&entry.block);
    }
  }
  lock.unlock();
  for (const GuardedBlock* block : blocks) {
    if (block->context->is_alive()) guards_.examine_guards(*block);
  }
  for (const Entry& entry : resting_) {
    if (entry.block.context->is_alive()) guards_.examine_poison(entry.block);
  }
}

std::vector<Origin> Debugger::live_blocks() {
  std::vector<Origin> origins;
  const std::lock_guard lock(books_);
  for (const Entry& entry : live_) {
    if (!entry.heap().pool().memory.is_known_lost()) origins.push_back(entry.block.origin);
  }
  return origins;
}

}  // namespace gpumem::internal
