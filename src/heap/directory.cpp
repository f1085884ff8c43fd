#include "heap/directory.hpp"

#include "heap/cache.hpp"

namespace gpumem::internal {

void refuse_foreign(Address address) {
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is not from gpumem, or was freed already",
       pointer_to(address));
}

void refuse_free(Address address, Address enclosing) {
  if (enclosing && enclosing != address) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is %zu bytes into a block, not the start of one",
         pointer_to(address), address - enclosing);
  }
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is not a live block; was it freed already?",
       pointer_to(address));
}

Directory::Directory(Driver& driver, const Settings& settings, ThreadPool& threads)
    : commons_{driver, settings, threads, table_},
      books_(static_cast<size_t>(driver.device_count())) {}

[[gnu::hot]] StreamRef Directory::resolve_stream(Stream stream, StreamIdentity identity,
                                                 Context* home) {
  if (Owner* const owner = recent_owner(identity)) {
    if (std::shared_ptr<Timeline> timeline = owner->timeline_if(identity.id))
      return {{stream, Capture::none, identity.id, std::move(timeline)}, owner};
  }
  ContextMemory& memory = memory_of(driver().context_of(stream, home));
  if (identity.capture == Capture::adjacent)
    return {{stream, identity.capture, 0, memory.any_stream().timeline()}, &memory.any_stream()};
  if (identity.capture == Capture::active) {
    Owners::Found found = memory.owner_of_capture(identity.id, stream);
    // Whatever was freed on the branch before now, even with no word of a stream, was freed in it.
    found.timeline->mark_in_capture();
    return {{stream, identity.capture, found.owner->id(), std::move(found.timeline)}, found.owner};
  }
  Owners::Found found = memory.owner_of_stream(identity.id);
  found.timeline->set_handle(stream);
  recent_[identity.id % kRecent].store(found.owner, std::memory_order_release);
  return {{stream, identity.capture, identity.id, std::move(found.timeline)}, found.owner};
}

ContextMemory& Directory::memory_of(Context& context) {
  const auto is_its = [&](const ContextMemory& memory) { return &memory.context() == &context; };
  return memories_.find_or_add(is_its, [&] {
    // A new context often replaces a lost one.
    release_lost();
    return &memories_.add(context, books(context.device()), commons_);
  });
}

void Directory::release_lost() {
  for (ContextMemory& memory : memories_) memory.check_lost();
}

// While memory awaits an event, a tidy leaves itself due. A pause after it then keeps warm calls
// from spending more than a tenth of their time on that.
void Directory::tidy() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  if (start < next_tidy_at_.load() || !is_tidy_due.exchange(false)) return;
  for_each_memory(kAllDevices, [](ContextMemory& memory) { memory.tidy(false); });
  if (is_tidy_due) next_tidy_at_ = start + 10 * (Clock::now() - start);
}

std::optional<BlockView> Directory::view_around(Address address, const Timeline* asker) {
  std::optional<BlockView> view;
  table_.find_around(address, [&](Block& block) {
    view = Heap::of(block).view(block, address, asker);
    return view.has_value();
  });
  return view;
}

std::optional<BlockView> Directory::find_block(Address address, const StreamRef* asker) {
  Pool* const pool = table_.pool_at(address);
  if (!pool) return std::nullopt;
  const bool is_askers = asker && &asker->memory() == &pool->memory;
  if (!is_askers && pool->memory.check_lost()) {
    // A pinned block's pages are still there, as ordinary memory.
    if (table_.pool_at(address) != pool || pool->kind() == GPUMEM_KIND_PINNED) return std::nullopt;
    fail(GPUMEM_ERROR_DEVICE_LOST, "%p belongs to a context that was destroyed or reset",
         pointer_to(address));
  }
  std::optional<BlockView> block = view_around(address, asker ? asker->timeline.get() : nullptr);
  if (!block) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is in no live block; was it freed?",
         pointer_to(address));
  }
  if (view_filter_) view_filter_(*block, address);
  return block;
}

BlockView Directory::block_around(Address address, const StreamRef* asker) {
  const std::optional<BlockView> block = find_block(address, asker);
  if (!block) refuse_foreign(address);
  return *block;
}

BlockView Directory::block_at(Address address) {
  const BlockView block = block_around(address, nullptr);
  if (block.begin != address) refuse_free(address, block.begin);
  return block;
}

void Directory::refuse_to_free(Address address) {
  if (!table_.pool_at(address)) refuse_foreign(address);
  const std::optional<BlockView> block = view_around(address, nullptr);
  refuse_free(address, block ? block->begin : 0);
}

}  // namespace gpumem::internal
