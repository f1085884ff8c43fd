#include "residency/region.hpp"

#include "heap/cache.hpp"

namespace gpumem::internal {

using Action = trace::RegionAction;

namespace {

// A prefetch that is short of room must not wait for another, which may be waiting for it.
thread_local unsigned prefetches_on_this_thread = 0;

}  // namespace

// Lets go of `mutex_` for as long as it lives. Meanwhile the call is counted in `pins_` or
// `prefetches_`, which keeps the region from being evicted or destroyed.
class Region::Pin {
 public:
  Pin(Region& region, uint32_t& count, std::unique_lock<std::mutex>& lock)
      : region_(region), count_(count), lock_(lock) {
    ++count;
    region.requeue();
    lock.unlock();
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() {
    lock_.lock();
    --count_;
    region_.requeue();
  }

 private:
  Region& region_;
  uint32_t& count_;
  std::unique_lock<std::mutex>& lock_;
};

void Region::tell(Action action, uint64_t stream_id, uint64_t bytes,
                  uint64_t extra) const noexcept {
  if (!is_watched(kTraceWatcher)) return;
  trace::Event event =
      event_of(trace::Type::region, pool().context().device(), GPUMEM_KIND_DEVICE, bytes);
  event.stream = stream_id;
  event.address = address_of(handle_);
  event.extra = extra;
  event.label = label_;
  event.flags = static_cast<uint32_t>(action);
  observe(event);
}

void Region::require_handle(gpumem_region_t handle) const {
  if (handle != handle_) RegionTable::refuse(handle);
}

void Region::requeue() noexcept {
  const bool may_leave = handle_ && acquires_ + pins_ == 0;
  const RegionHeap& pages = contents_.heap();
  // What a prefetch is about to bring is worth waiting for, too.
  const size_t bytes = pages.mapped_bytes() + (prefetches_ > 0 ? pages.unmapped_bytes() : 0);
  commons_.released.update(ticket_, rank_, may_leave ? bytes : 0);
}

void Region::open(gpumem_region_t handle, const Options& options) {
  const std::lock_guard lock(mutex_);
  handle_.set(handle);
  label_.set(options.label);
  flags_ = options.flags;
  rank_ = {options.priority, commons_.released.next_time()};
  is_whole_ = true;
  is_discarded_ = false;
  tell(Action::create, 0, flags_, static_cast<uint32_t>(options.priority));
}

bool Region::acquire(gpumem_region_t handle, const StreamRef& stream, Access access) {
  std::unique_lock lock(mutex_);
  require_handle(handle);
  if (!is_whole_ || (access == Access::write && contents_.has_copies())) {
    const Pin pin(*this, pins_, lock);
    bring_back(&stream, access);
  }
  arrival_.precede(stream);
  released_work_.precede(stream);
  ++acquires_;
  is_writable_ |= access == Access::write;
  requeue();
  tell(access == Access::write ? Action::acquire : Action::acquire_read_only, stream.id);
  return !is_discarded_;
}

void Region::release(gpumem_region_t handle, const StreamRef* stream) {
  const std::lock_guard lock(mutex_);
  require_handle(handle);
  if (acquires_ == 0)
    fail(GPUMEM_ERROR_INVALID_STATE, "the region is not acquired; was it released already?");
  if (stream) released_work_.add(*stream);
  // With other acquires left, this one may be a reader's, and the writer may not have refilled yet.
  if (--acquires_ == 0 && std::exchange(is_writable_, false)) is_discarded_ = false;
  rank_.second = commons_.released.next_time();
  requeue();
  tell(Action::release, stream ? stream->id : 0);
}

void Region::prefetch(gpumem_region_t handle) {
  std::unique_lock lock(mutex_);
  require_handle(handle);
  rank_.second = commons_.released.next_time();
  const Pin pin(*this, prefetches_, lock);
  ++prefetches_on_this_thread;
  const Cleanup at_the_end([] { --prefetches_on_this_thread; });
  bring_back(nullptr, Access::read);
  tell(Action::prefetch, 0);
}

// The region is pinned, and no lock is held.
void Region::bring_back(const StreamRef* stream, Access access) {
  const uint64_t start = monotonic_ns();
  RegionHeap& pages = contents_.heap();
  // This also waits for an eviction that began before the pin.
  std::unique_lock moving(moving_);
  const uint64_t copied_before = contents_.figures().bytes_back;
  // Nobody can have used a region that is partly away since it was last without work.
  if (pages.unmapped_bytes() > 0) contents_.remove_free_unmapped();
  const size_t missing = pages.unmapped_bytes();
  const size_t whole = missing + pages.mapped_bytes();
  moving.unlock();

  if (missing > 0) {
    if (!pool().source.could_ever_hold(whole)) commons_.reclaimer.report({pool(), whole});
    commons_.reclaimer.run_for_region({pool(), missing, stream},
                                      [&](Effort effort) { return bring_back_some(effort); });
  }
  moving.lock();
  if (access == Access::write) contents_.drop_copies();
  const std::lock_guard lock(mutex_);
  is_whole_ = true;
  if (missing > 0)
    tell(Action::returned, 0, contents_.figures().bytes_back - copied_before,
         monotonic_ns() - start);
}

// False if it runs out of room. Each page is mapped while the one before is on its way.
bool Region::bring_back_some(Effort effort) {
  const std::lock_guard moving(moving_);
  RegionHeap& heap = contents_.heap();
  const auto map_at_once = [&](Span page) {
    const std::lock_guard growing(pool().growth_mutex);
    return heap.map(page);
  };
  // Room is made for all the pages at the first. Other threads seldom take it before it is used.
  bool has_made_room = false;
  for (const RegionHeap::Page& page : heap.pages()) {
    if (page.is_mapped) continue;
    const bool is_mapped =
        (std::exchange(has_made_room, true) && map_at_once(page.span)) ||
        make_room(pool(), heap.unmapped_bytes(), effort, [&] { return heap.map(page.span); });
    if (!is_mapped) return false;
    contents_.restore(page.span, [&] {
      const std::lock_guard lock(mutex_);
      arrival_.add(commons_.link.back());
    });
  }
  return true;
}

Region::Eviction Region::try_to_evict(gpumem_region_t handle, size_t bytes, size_t& evicted) {
  const std::unique_lock moving(moving_, std::try_to_lock);
  std::unique_lock lock(mutex_);
  if (handle) require_handle(handle);
  if (acquires_ + pins_ > 0 || (prefetches_ > 0 && prefetches_on_this_thread > 0))
    return Eviction::in_use;
  if (!moving || prefetches_ > 0) return Eviction::busy;
  RegionHeap& heap = contents_.heap();
  const size_t before = heap.mapped_bytes();
  if (!handle_ || before == 0) return Eviction::done;
  if (!is_finished()) return Eviction::busy;
  const bool discards = flags_ & GPUMEM_REGION_DISCARD;
  is_whole_ = false;
  lock.unlock();

  const uint64_t start = monotonic_ns();
  const uint64_t copied_before = contents_.figures().bytes_to_host;
  const Cleanup at_the_end([&] {
    evicted += before - heap.mapped_bytes();
    lock.lock();
    is_discarded_ |= discards && heap.unmapped_bytes() > 0;
    requeue();
    if (heap.mapped_bytes() < before)
      tell(Action::left, 0, contents_.figures().bytes_to_host - copied_before,
           monotonic_ns() - start);
  });
  heap.release_freed_blocks();
  std::vector<RegionHeap::Page> pages = contents_.remove_free(heap.pages());
  bytes = excess(bytes, before - heap.mapped_bytes());
  if (!discards)
    return contents_.save_and_unmap(std::move(pages), bytes, label_) ? Eviction::done
                                                                     : Eviction::no_room;
  // Half of the contents would be of no use.
  if (bytes > 0) contents_.discard(pages);
  return Eviction::done;
}

void Region::evict(gpumem_region_t handle) {
  size_t evicted = 0;
  for (Backoff backoff;; backoff.wait()) {
    const Eviction outcome = try_to_evict(handle, SIZE_MAX, evicted);
    if (outcome == Eviction::done) return tell(Action::evict, 0);
    if (outcome == Eviction::in_use)
      fail(GPUMEM_ERROR_INVALID_STATE, "the region is acquired; release it first");
    if (outcome == Eviction::no_room) {
      fail(GPUMEM_ERROR_OUT_OF_MEMORY, "the host has no room for the region's %s",
           Readable(contents_.heap().mapped_bytes()).c_str());
    }
  }
}

gpumem_region_info_t Region::info(gpumem_region_t handle) {
  const std::lock_guard lock(mutex_);
  require_handle(handle);
  const std::lock_guard heap_lock(heap());
  const Counts counts = heap().counts();
  const RegionContents::Figures& figures = contents_.figures();
  return {0,
          pool().context().device(),
          acquires_,
          counts.live_bytes,
          counts.live_blocks,
          contents_.heap().mapped_bytes(),
          contents_.heap().unmapped_bytes(),
          figures.pinned_bytes,
          figures.pageable_bytes,
          figures.bytes_to_host,
          figures.bytes_back};
}

std::vector<Address> Region::close(gpumem_region_t handle) {
  const std::lock_guard lock(mutex_);
  require_handle(handle);
  if (acquires_ + pins_ > 0)
    fail(GPUMEM_ERROR_INVALID_STATE, "the region is acquired; release it first");
  if (prefetches_ > 0) fail(GPUMEM_ERROR_INVALID_STATE, "another call is prefetching the region");
  std::vector<Address> blocks;
  if (!(flags_ & GPUMEM_REGION_KEEP_ADDRESSES)) blocks = contents_.heap().live_blocks();
  tell(Action::destroy, 0);
  handle_.set(nullptr);
  requeue();
  return blocks;
}

void Region::retire() noexcept {
  is_retired_ = true;
  on_free(0);
}

bool Region::dismantle() {
  Cleanup try_again([&] { commons_.destroyed.add(destroyed_link_); });
  const std::unique_lock moving(moving_, std::try_to_lock);
  if (!moving) return false;
  if (is_retired_) {
    if (const std::lock_guard lock(mutex_); !is_finished()) return false;
    contents_.heap().remove_pages();
    contents_.drop_copies();
    // If blocks are left, the free of each brings it here again.
    if (contents_.heap().remove_ranges()) {
      contents_.reset_figures();
      is_retired_ = false;
      become_vacant();
    }
  }
  try_again.dismiss();
  return true;
}

void Region::release_free_pages(Wait reach) {
  Cleanup try_again([&] { commons_.with_frees.add(with_frees_link_); });
  std::unique_lock heap_lock(heap());
  const bool may_have_a_page = heap().arena().bytes() - heap().counts().held_bytes >= kHugePage;
  heap_lock.unlock();
  if (!may_have_a_page) return try_again.dismiss();
  contents_.heap().fences_in_reach(reach).wait();
  if (reach != Wait::none) wait_for_work();
  const std::unique_lock moving(moving_, std::try_to_lock);
  if (!moving) return;
  // Work that was released may use blocks that have been freed since, and so may a page's return.
  const std::lock_guard lock(mutex_);
  if (!is_finished()) return;
  if (handle_) contents_.remove_free(contents_.heap().pages());
  requeue();
  heap_lock.lock();
  if (!handle_ || heap().waiting().bytes() == 0) try_again.dismiss();
}

// It gives up at the next release, since a region in steady use may never be without work.
void Region::wait_for_work() {
  std::unique_lock lock(mutex_);
  const uint64_t last_use = rank_.second;
  for (Backoff backoff; rank_.second == last_use && !is_finished(); lock.lock()) {
    lock.unlock();
    backoff.wait();
  }
}

Address Region::allocate(Request& request, const Shortage& shortage, const TrackedStream& stream) {
  const Timeline* const asker = shortage.stream ? shortage.stream->timeline.get() : nullptr;
  Address address = contents_.heap().reuse(request, asker);
  if (!address) address = grow(request, shortage);
  Cleanup undo([&] { heap().free(*pool().heaps.table.starting_at(address), address, {}); });

  // Released work may be using a block that had these bytes, since its owner need not record uses
  // that a release covers. The visit has already ordered the stream after the pages' return.
  std::unique_lock lock(mutex_);
  released_work_.precede(stream);
  const bool is_for_any_stream = !shortage.stream;
  const bool must_wait = is_for_any_stream && !(released_work_.poll() && arrival_.poll());
  lock.unlock();
  if (must_wait) stream.wait();
  undo.dismiss();
  ++commons_.live_blocks;
  ++commons_.allocations;
  return address;
}

Address Region::grow(Request& request, const Shortage& shortage) {
  RegionHeap& pages = contents_.heap();
  const Timeline* const asker = shortage.stream ? shortage.stream->timeline.get() : nullptr;
  std::unique_lock heap_lock(heap());
  const size_t waiting = heap().waiting().bytes();
  const size_t unprovable = heap().waiting().bytes_in(Wait::device);
  heap_lock.unlock();
  if (waiting > 0) {
    if (shortage.stream) shortage.stream->seek_proof();
    {
      const std::lock_guard lock(mutex_);
      released_work_.poll();
      recorded_work_.poll();
    }
    if (const Address address = pages.reuse(request, asker)) return address;
    // As in a pool, memory that no event will prove must not pile up.
    if (shortage.may_wait && unprovable > 32 * MiB + pages.mapped_bytes() / 4)
      pages.fences_in_reach(Wait::device).wait();
  }

  // A failure may leave pages with no block in them.
  Cleanup on_failure([&] { on_free(0); });
  Address address = 0;
  Shortage rest = shortage;
  if (const std::lock_guard moving(moving_); pool().source.could_ever_hold(request.bytes))
    rest.bytes = std::min(request.bytes, pages.bytes_to_grow(request));
  commons_.reclaimer.run_for_region(rest, [&](Effort effort) {
    const std::lock_guard moving(moving_);
    return (address = pages.reuse(request, asker)) ||
           make_room(pool(), pages.bytes_to_grow(request), effort,
                     [&] { return (address = pages.grow(request)) != 0; });
  });
  on_failure.dismiss();
  return address;
}

void Region::on_free(size_t blocks) noexcept {
  commons_.live_blocks -= blocks;
  if (!is_retired_) return commons_.with_frees.add(with_frees_link_);
  commons_.destroyed.add(destroyed_link_);
  is_tidy_due = true;
}

void Region::record_use(const TrackedStream& stream) {
  const std::lock_guard lock(mutex_);
  // A graph is launched under an acquire of its own.
  if (acquires_ + pins_ > 0 && stream.is_executing()) recorded_work_.add(stream);
}

void Region::begin_visit(const TrackedStream& stream, Access access) {
  const std::lock_guard lock(mutex_);
  if (!handle_) fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the block's region was destroyed");
  if (acquires_ == 0) fail(GPUMEM_ERROR_INVALID_STATE, "the region is released; acquire it first");
  if (access == Access::write && !is_writable_)
    fail(GPUMEM_ERROR_INVALID_STATE, "the region is acquired read-only; acquire it to write");
  if (stream.is_executing()) arrival_.precede(stream);
  ++pins_;
}

void Region::end_visit() noexcept {
  const std::lock_guard lock(mutex_);
  if (--pins_ + acquires_ == 0) requeue();
}

}  // namespace gpumem::internal
