// A heap places the blocks of one owner in one pool. It has some of the pool's addresses, each with
// a page behind it, and never calls the driver while it is locked.
#pragma once

#include <mutex>
#include <optional>
#include <utility>

#include "heap/block_table.hpp"
#include "heap/heap_list.hpp"
#include "heap/region_owner.hpp"
#include "heap/request.hpp"
#include "heap/unproven_bytes.hpp"
#include "heap/waiting_blocks.hpp"
#include "placement/arena.hpp"
#include "placement/size_classes.hpp"

namespace gpumem::internal {

// What the heaps of one pool have in common.
struct HeapCommons {
  Zone zone_for(size_t size) const {
    if (size <= MiB) return Zone::small;
    return has_chunks && size >= 32 * MiB ? Zone::whole_chunk : Zone::large;
  }

  Pool& pool;
  BlockTable& table;
  Ledger& ledger;
  const bool has_chunks;
  std::shared_ptr<Timeline> all_streams{};  // set once, before any heap has a block
  const Arena* idle_arena = nullptr;        // likewise
  Published<Leeway> leeway{};
  // While a request is short of memory, every free is worth an event.
  std::atomic<unsigned> shortages{0};
  alignas(kCacheLine) Allowances allowances{ledger};
  HeapList list{};
};

// A copy of the facts about a live block, which stays safe to read if the block is freed.
struct BlockView {
  bool holds(Address address) const { return address - begin < bytes; }

  Heap* heap;
  Block* block;  // for the heap to check again
  Address begin;
  size_t bytes;
  size_t alignment;
  bool is_dedicated;
  bool is_sync;        // any stream may use it
  bool follows_asker;  // a free will cover the asking stream without being told
};

// What a free knows of the block's last work.
struct Ending {
  Fence last;                // on the stream of the free, if it has one
  bool is_finished = false;  // the device has just been waited for
};

// Its lock guards all of it and its blocks' descriptors. Several heaps of a pool are locked at once
// only under that pool's books mutex: two for a transfer, or any number for a Survey.
class alignas(kCacheLine) Heap {
 public:
  enum class Role : uint8_t {
    // A stream's or a branch's device memory. Their order protects what they freed, so that serves
    // at once.
    stream_ordered,
    // The host or any stream may touch a new block at once, so freed memory waits for its proof.
    proven_only,
    // The pool's own or a region's, on a timeline that has ended. It is on no list.
    nobodys
  };
  // No stream or capture has this id.
  static constexpr uint64_t kNoOwner = 0;

  // `timeline` is its owner's pointer, which outlives the heap.
  Heap(HeapCommons& commons, const std::shared_ptr<Timeline>& timeline, Role role,
       RegionOwner* region = nullptr);
  static Heap& of(const Block& block) { return *static_cast<Heap*>(block.owner); }

  Pool& pool() const { return commons_.pool; }
  const std::shared_ptr<Timeline>& timeline() const { return shared_timeline_; }
  RegionOwner* region() const { return region_; }
  bool is_stream_ordered() const { return role_ == Role::stream_ordered; }
  uint64_t owner_id() const { return owner_id_; }
  // Whether `stream` is one that gpumem created for this heap's owner.
  bool has_handle(Stream stream) const { return stream && stream == handle_; }
  void set_handle(Stream stream) { handle_.set(stream); }
  bool wants_proof() const { return wants_proof_; }
  void on_progress() noexcept { commons_.list.wake(entry_); }
  bool is_listed() const { return entry_.standing != HeapList::Standing::unlisted; }

  // ---- For blocks in callers' hands. Each call takes the lock.

  // Zero if no free block fits as well as an idle one would, or if the heap is not that owner's any
  // more.
  Address allocate(uint64_t owner_id, Request& request) {
    const std::lock_guard lock(lock_);
    if (owner_id != owner_id_) return 0;
    Block* const cached = classes_ ? classes_->take(request.size, request.alignment) : nullptr;
    if (cached) return hand_out(*cached, request);
    const Fit fit = find(request);
    // Heaps that each cut up their own holes, with better ones lying idle, waste up to twice as
    // much.
    const size_t sure_to_fit = request.size + request.alignment - kUnit;
    if (!fit.hole ||
        commons_.idle_arena->has_better_fit(fit.hole->zone, sure_to_fit, fit.hole->size))
      return 0;
    return allocate_at(fit, request);
  }
  // The warm free, on the owner's stream. False if free() has to look at it.
  bool free_in_order(uint64_t owner_id, Block& block, Address address) {
    const std::lock_guard lock(lock_);
    const bool is_plain = owner_id == owner_id_ && block.state == Block::State::live &&
                          block.address == address && !block.taken.fences;
    if (!is_plain) return false;
    take_back(block, last_freed_at_ = timeline_.now());
    unproven_.on_free(block.size);
    make_reusable(block);
    decide_on_proof();
    return true;
  }
  // False if no live block starts at `address`.
  bool free(Block& block, Address address, const Ending& ending);

  // Zero unless the block is live and starts at `begin`.
  size_t live_bytes_of(const Block& block, Address begin) {
    const std::lock_guard lock(lock_);
    return block.state == Block::State::live && block.address == begin ? block.taken.bytes : 0;
  }
  // Empty unless the block is live and holds `address`.
  std::optional<BlockView> view(Block& block, Address address, const Timeline* asker);
  void add_fence(const BlockView& view, const Fence& fence);
  FenceSet fences_of(const BlockView& view);
  // `last` is behind the work so far of the stream that asks. False if the block cannot change its
  // size where it is.
  bool resize(const BlockView& view, size_t bytes, const Fence& last);

  // Frees a live block, but keeps it out of use until restore(). Returns the fences of its work.
  FenceSet withhold(Block& block, const Ending& ending);
  void restore(Block& block) noexcept;

  // ---- For the owner and the pool. Each call takes the lock.

  // The owner's stream is about to be queried or given an event.
  void on_proof_sought();
  // Asks the driver about the events that its freed memory awaits, for up to `most` blocks.
  void poll(size_t most);
  // False, with nothing changed, unless the heap has no addresses.
  bool change_owner(uint64_t owner_id);
  void report_live_bytes();
  // If the addresses died with the context, its blocks become foreign pointers.
  void on_context_lost(bool are_addresses_kept);

  // ---- For the cold path. The caller holds the lock.

  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }
  const Arena& arena() const { return arena_; }
  const WaitingBlocks& waiting() const { return waiting_; }
  const SizeClasses* size_classes() const { return classes_.get(); }
  // On its timeline. No block was freed later.
  Epoch last_freed_at() const { return last_freed_at_; }
  uint64_t allocations_by_owner() const { return allocations_ - allocations_by_earlier_owners_; }
  Counts counts() const { return {account_.bytes(), held_bytes_, live_blocks_, allocations_}; }

  struct Fit {
    Block* hole = nullptr;
    Span place{};
  };
  Fit find(const Request& request) const {
    const Zone zone = commons_.zone_for(request.size);
    Block* const hole = arena_.find(zone, request.size, request.alignment);
    if (!hole) return {};
    const Span place = place_in(hole->span(), zone, request.size, request.alignment);
    return is_wasteful(place, request.size) ? Fit{} : Fit{hole, place};
  }
  Address allocate_at(const Fit& fit, Request& request) { return hand_out(cut(fit), request); }
  // Serves a request from a block that waits for no timeline but `asker`, which the request follows
  // too. Zero if none of the first few fits.
  Address allocate_from_waiting(Request& request, const Timeline& asker);

  // Frees the waiting blocks whose fences have passed. It gives up after `most` of them, or far
  // fewer that still wait.
  void release_finished(size_t most) noexcept;
  // For a heap whose streams are known to have no work on it. Those that a graph holds stay.
  void release_all_waiting() noexcept;
  // Lets the blocks in the size classes merge.
  void flush() noexcept;

  // Takes `part` of a free block, or all of a waiting one, out of use.
  Block& claim(Block& block, Span part);
  // Returns the free block that it is now part of, or null if it has to wait.
  Block* unclaim(Block& claim) noexcept;
  // A claim takes in the one to its right.
  void join_claims(Block& left) noexcept;
  // Secures the host memory for one add() and one remove().
  void prepare(Zone zone) { arena_.prepare(zone); }
  // New addresses, as a claim.
  Block& add(Span span, Zone zone, bool starts_range, Epoch freed_at) noexcept;
  void remove(Block& claim) noexcept;
  // For a free block that is a whole range, which needs no preparing.
  void remove_range(Block& hole) noexcept { arena_.remove(arena_.take(hole, hole.span())); }
  // Moves a claim whose work is done from another locked heap to this one. A failure leaves it
  // there.
  Block& take_over(Block& claim);

  // Whether it has gained idle memory, or proof, since it was last searched in vain at `proven`.
  bool may_have_idle(Epoch proven) const { return searched_at_ != proven; }
  void on_searched(Epoch proven) { searched_at_ = proven; }
  // Its own free blocks serve it, so they are no backlog when it is the one that asks.
  Backlog backlog(bool is_asking) const;
  void activate() noexcept {
    if (entry_.standing.load(std::memory_order_relaxed) != HeapList::Standing::active)
      commons_.list.activate(entry_);
  }
  // Leaves the active list if nothing but a free or new proof can give it idle memory.
  bool try_to_deactivate() noexcept;
  // Starts that count again, too.
  uint64_t allocations_since_last_move() {
    return allocations_ - std::exchange(allocations_at_last_move_, allocations_);
  }
  void validate() const;

 private:
  Block& cut(const Fit& fit) {
    if (!classes_ && fit.place.bytes() <= SizeClasses::kLargest)
      classes_ = std::make_unique<SizeClasses>();
    arena_.prepare_to_cut();
    BlockTable::Slot& slot = commons_.table.prepare(fit.place);
    Block& block = arena_.take(*fit.hole, fit.place);
    BlockTable::insert(block, slot);
    return block;
  }
  Address hand_out(Block& block, Request& request) noexcept {
    GPUMEM_ASSERT(is_stream_ordered() || timeline_.has_reached(block.taken.freed_at));
    activate();
    block.state = Block::State::live;
    block.alignment_log2 = static_cast<uint8_t>(__builtin_ctzll(request.alignment));
    block.has_stale_tail = false;
    block.taken.bytes = request.bytes;
    block.taken.fences = request.fences.release();
    account_.add(align_up(request.bytes, kUnit));
    held_bytes_ += block.size;
    ++live_blocks_;
    ++allocations_;
    unproven_.on_reuse(block.size, block.taken.freed_at);
    if (wants_proof_) wants_proof_.set(is_worth_proof());
    return block.address;
  }
  void take_back(Block& block, Epoch freed_at) noexcept {
    activate();
    block.taken.freed_at = freed_at;
    account_.remove(align_up(block.taken.bytes, kUnit));
    held_bytes_ -= block.size;
    --live_blocks_;
  }
  void make_reusable(Block& block) noexcept {
    if (classes_ && classes_->put(block)) {
      block.state = Block::State::cached;
    } else {
      BlockTable::erase(block);
      merge(block);
    }
  }
  // For a block that is not in the table.
  Block& merge(Block& block) noexcept {
    const Arena::Released released = arena_.release(block, block.taken.freed_at);
    unproven_.on_free(released.made_younger);
    return released.hole;
  }
  bool is_worth_proof() const {
    return unproven_.is_worth_proof(account_.bytes(), commons_.leeway);
  }
  void decide_on_proof() {
    wants_proof_.set(is_worth_proof() || commons_.shortages.load(std::memory_order_relaxed) > 0);
  }

  Block& require_live(const BlockView& view);
  static FenceSet& fences_for(Block& block);
  Epoch close_fences(Block& block, const Ending& ending);
  bool wait_if_needed(Block& block) noexcept;
  void shrink(Block& block, size_t size, const Fence& last);
  bool extend(Block& block, size_t size, bool may_be_pending);

  // Never a proven epoch: the clock's are one short of a stride, and a timeline's would take ages.
  static constexpr Epoch kNotSearched = kForever - 1;

  SpinLock lock_;
  const Role role_;
  Published<bool> wants_proof_;
  Published<uint64_t> owner_id_;
  Published<Stream> handle_;
  HeapCommons& commons_;
  Timeline& timeline_;
  std::unique_ptr<SizeClasses> classes_;
  LiveAccount account_;
  size_t held_bytes_ = 0;
  uint64_t live_blocks_ = 0;
  uint64_t allocations_ = 0;
  Epoch last_freed_at_ = 0;
  UnprovenBytes unproven_;
  HeapList::Entry entry_;
  Arena arena_{this};
  WaitingBlocks waiting_;
  size_t withheld_bytes_ = 0;
  uint64_t allocations_by_earlier_owners_ = 0;
  uint64_t allocations_at_last_move_ = 0;
  Epoch searched_at_ = kNotSearched;
  const std::shared_ptr<Timeline>& shared_timeline_;
  RegionOwner* const region_;
};

}  // namespace gpumem::internal
