#include "heap/owners.hpp"

#include "heap/cache.hpp"
#include "heap/collection.hpp"
#include "trace/trace_format.hpp"

namespace gpumem::internal {
namespace {

bool is_of_graph(Owner::Type type) {
  return type == Owner::Type::branch || type == Owner::Type::capture;
}

Heap::Role role_of_device_heap(Owner::Type type) {
  const bool is_one_stream = type == Owner::Type::stream || type == Owner::Type::branch;
  return is_one_stream ? Heap::Role::stream_ordered : Heap::Role::proven_only;
}

// It is no stream's id, since a warm call goes by the id alone.
uint64_t new_id_in_capture() {
  static std::atomic<uint64_t> last{trace::kInCapture};
  return ++last;
}

}  // namespace

Owner::Owner(Pools& pools, Type type)
    : timeline_(std::make_shared<Timeline>(
          pools[0].clock, is_of_graph(type) ? Timeline::Of::graph : Timeline::Of::streams,
          static_cast<Timeline::Listener*>(this))),
      heaps_{{{pools[GPUMEM_KIND_DEVICE].heaps, timeline_, role_of_device_heap(type)},
              {pools[GPUMEM_KIND_PINNED].heaps, timeline_, Heap::Role::proven_only},
              {pools[GPUMEM_KIND_MANAGED].heaps, timeline_, Heap::Role::proven_only}}} {}

std::shared_ptr<Timeline> Owner::timeline_if(uint64_t expected_id) {
  const std::lock_guard lock(heaps_[0]);
  return id() == expected_id ? timeline_ : nullptr;
}

void Owner::bind(uint64_t new_id) {
  for (Heap& heap : heaps_) heap.change_owner(new_id);
}

bool Owner::try_to_unbind() {
  const auto is_referred_to = [&] { return timeline_.use_count() > 1; };
  if (is_referred_to()) return false;
  for (Heap& heap : heaps_) {
    std::unique_lock lock(heap);
    if (heap.counts().live_blocks > 0) return false;
    lock.unlock();
    if (heap.is_listed()) collect_for_pages(heap);
  }
  // Once the heaps have no id, no warm call can reach them, and nobody can copy the timeline.
  const uint64_t old_id = id();
  bool is_vacant = true;
  for (Heap& heap : heaps_) is_vacant = is_vacant && heap.change_owner(Heap::kNoOwner);
  if (!is_vacant || is_referred_to()) {
    bind(old_id);
    return false;
  }
  timeline_->restart();
  heaps_[0].set_handle(nullptr);
  return true;
}

void Owner::on_progress() noexcept {
  for (Heap& heap : heaps_) heap.on_progress();
  check_cache(heap(GPUMEM_KIND_DEVICE).pool());
}

Owners::Found Owners::find_or_add(Key key, const std::function<void(Owner&, uint64_t)>& on_new) {
  const std::lock_guard lock(mutex_);
  Owner*& owner = by_key_[key];
  if (!owner) {
    Cleanup undo([&] { by_key_.erase(key); });
    Entry& entry = vacant_entry();
    const uint64_t id = is_of_graph(type_) ? new_id_in_capture() : key.first;
    if (on_new) on_new(entry.owner, id);
    undo.dismiss();
    entry.owner.bind(id);
    entry.key = key;
    owner = &entry.owner;
  }
  return {owner, owner->timeline()};
}

// Nobody tells gpumem when a stream dies, so once there are many, new streams take unused owners.
Owners::Entry& Owners::vacant_entry() {
  constexpr size_t kKeptAnyway = 128;
  constexpr size_t kExaminedPerStream = 8;
  for (size_t i = 0; owners_.size() > kKeptAnyway && i < kExaminedPerStream; ++i) {
    Entry& entry = owners_[next_to_examine_++ % owners_.size()];
    if (!entry.owner.try_to_unbind()) continue;
    by_key_.erase(std::exchange(entry.key, {}));
    return entry;
  }
  ++made_;
  return owners_.emplace_back(pools_, type_);
}

}  // namespace gpumem::internal
