#include "heap/growth.hpp"

#include "heap/survey.hpp"

namespace gpumem::internal {
namespace {

// A page costs about the same to map whatever its size, but can be stranded by a block far smaller.
// So it is an eighth of its request, and small against the memory that there is. Blocks of up to 2
// MiB can strand even the least page, so theirs grow with the zone, which saves most of the calls.
size_t page_bytes_for(const Need& need, Heap& heap) {
  constexpr size_t kLargestSharedPage = 8 * MiB;
  Pool& pool = heap.pool();
  const std::lock_guard lock(heap);
  const size_t shared_page = std::min({pool.pager.space().mapped_bytes(need.zone) / 128,
                                       heap.arena().bytes() / 8, kLargestSharedPage});
  const size_t wanted = need.size <= 2 * MiB ? shared_page : need.size / 8;
  const size_t there_is = pool.source.usable_bytes();
  return std::max(round_down(std::min({wanted, there_is / 512, kLargestPage}), kHugePage),
                  kHugePage);
}

// Chunks grow with their pool, and hold a whole number of the blocks that are being asked for.
size_t chunk_bytes_for(const Need& need, Pool& pool) {
  // Pinning holds up every other thread's calls to the driver, so those chunks stay small.
  const size_t largest = pool.kind() == GPUMEM_KIND_PINNED ? 16 * MiB : kLargestPage;
  const size_t pool_bytes = pool.pager.space().mapped_bytes();
  const size_t step = need.zone == Zone::whole_chunk ? 0 : std::min(pool_bytes / 8, largest);
  return round_up(std::max<size_t>(step / need.size, 1) * need.size, kHugePage);
}

// Counts a request among those that hold pending memory while they wait.
class WaitTicket {
 public:
  explicit WaitTicket(Pool& pool) : pool_(pool) {}
  WaitTicket(const WaitTicket&) = delete;
  WaitTicket& operator=(const WaitTicket&) = delete;
  ~WaitTicket() {
    if (!is_held_) return;
    const std::lock_guard books(pool_.books_mutex);
    hold(false);
  }

  // The caller holds the books mutex.
  void hold(bool is_held) {
    if (is_held == std::exchange(is_held_, is_held)) return;
    is_held ? ++pool_.waiting_requests : --pool_.waiting_requests;
    pool_.wait_ended.notify_all();
  }

 private:
  Pool& pool_;
  bool is_held_ = false;
};

// One request's way through the cold path. Whatever a plan needs is claimed before any lock is
// released, so that no other thread can take it while this one waits or calls the driver.
class Growth {
 public:
  // Gets the plan's new memory, if that brings its own addresses, and serves the request.
  using Finish = std::function<bool(const Plan& plan, Claims& place)>;

  Growth(Heap& heap, const Need& need, Effort effort)
      : pool_(heap.pool()), pager_(pool_.pager), heap_(heap), need_(need), effort_(effort) {}

  bool run(const Finish& finish) {
    for (;;) {
      poll_others();
      std::unique_lock growing(pool_.growth_mutex);
      if (pool_.source.is_mapped() && need_.zone != Zone::dedicated)
        pager_.ensure_gap(need_.zone, need_.size);
      const Terms terms = present_terms();
      Work work(pager_);
      std::unique_lock books(pool_.books_mutex);
      const Step step = decide(terms, work);
      if (step == Step::give_up) return false;
      if (step == Step::wait_for_others) {
        growing.unlock();
        pool_.wait_ended.wait(books);
        continue;
      }
      books.unlock();
      if (step == Step::wait_for_fences) {
        growing.unlock();
        work.fences.wait();
        continue;
      }
      if (move_and_map(work, terms.page_bytes) && finish(work.plan, work.place)) return true;
      // The driver had less than it said. Once more, but only with what gpumem has already.
      if (!is_in_shortage() || std::exchange(is_device_full_, true)) return false;
    }
  }

 private:
  enum class Step : uint8_t { carry_out, wait_for_fences, wait_for_others, give_up };

  // What is claimed for a plan. It goes back if the plan is not carried out.
  struct Work {
    explicit Work(Pager& its_pager) : pager(its_pager) {}
    Work(const Work&) = delete;
    Work& operator=(const Work&) = delete;
    ~Work() {
      if (gap) pager.vacate(*gap);
    }

    Pager& pager;
    Plan plan;
    Claims place;
    Claims released;
    Claims moved;
    Block* gap = nullptr;
    FenceSet fences;
  };

  bool is_in_shortage() const { return effort_.scope != Effort::Scope::own_and_idle; }

  std::vector<Heap*> other_heaps() const {
    if (!is_in_shortage()) return {};
    return pool_.heaps.list.listed(HeapList::Standing::dormant);
  }

  void poll_others() const {
    for (Heap* const heap : other_heaps()) heap->poll(SIZE_MAX);
  }

  Terms present_terms() const {
    // Asking the driver takes a while, but less than filling the device in vain would.
    constexpr size_t kWorthAsking = 256 * MiB;
    const PageSource& source = pool_.source;
    ptrdiff_t room = source.ledger().room_under(source.limit());
    if (is_device_full_) {
      room = std::min<ptrdiff_t>(room, 0);
    } else if (pool_.kind() == GPUMEM_KIND_DEVICE &&
               (is_in_shortage() || need_.size >= kWorthAsking)) {
      room = std::min(room, static_cast<ptrdiff_t>(pool_.context().memory_info().free));
    }
    // Giving back a chunk waits for the device, so only a shortage is worth it.
    const bool is_mapped = source.is_mapped();
    return {Wait::none,
            room,
            is_mapped ? pool_.bound.room_to_grow(need_.size) : kAbsurdBytes,
            page_bytes_for(need_, heap_),
            is_mapped,
            is_mapped || effort_.reach == Wait::device,
            is_in_shortage()};
  }

  // What was waited for goes to the idle heap, where nobody can take it without the books mutex.
  void hand_in_idle_claims() {
    Heap& idle = pool_.idle_heap;
    for (Block*& claim : awaited_.blocks) {
      Heap& heap = Heap::of(*claim);
      if (&heap == &idle || !heap.timeline()->has_reached(claim->taken.freed_at)) continue;
      const std::lock_guard idle_lock(idle);
      const std::lock_guard lock(heap);
      claim = &idle.take_over(*claim);
    }
  }

  // The caller holds both mutexes.
  Step decide(Terms terms, Work& work) {
    hand_in_idle_claims();
    Survey survey(heap_, other_heaps());
    for (Block* const claim : std::exchange(awaited_.blocks, {})) Heap::of(*claim).unclaim(*claim);
    ticket_.hold(false);
    if (is_in_shortage()) survey.release_finished();
    effort_.scope == Effort::Scope::every_hole ? survey.list_all(need_)
                                               : survey.list_largest(need_, is_in_shortage());

    std::optional<Plan> plan;
    for (const Wait reach : {Wait::none, Wait::event, Wait::device}) {
      if (plan || reach > effort_.reach) break;
      terms.reach = reach;
      plan = make_plan(survey.pieces(), pager_.space(), need_, terms);
    }
    if (!plan) {
      // What other requests have claimed will be live or free when they are done.
      const bool may_hope = effort_.reach != Wait::none && pool_.waiting_requests > 0;
      return may_hope ? Step::wait_for_others : Step::give_up;
    }
    work.plan = std::move(*plan);
    if (terms.reach != Wait::none) {
      ticket_.hold(true);
      work.fences = survey.claim_to_wait(spans_of(work.plan, awaited_, awaited_, awaited_));
      return Step::wait_for_fences;
    }
    survey.gather(spans_of(work.plan, work.place, work.released, work.moved));
    if (work.plan.gap) work.gap = &pager_.space().claim(*work.plan.gap, work.plan.fill);
    note_pressure(work.plan, terms);
    return Step::carry_out;
  }

  static std::vector<Survey::Wanted> spans_of(const Plan& plan, Claims& place, Claims& released,
                                              Claims& moved) {
    std::vector<Survey::Wanted> spans{{plan.place, &place, false}};
    for (const Span page : plan.released) spans.push_back({page, &released, true});
    for (const Span page : plan.moved) spans.push_back({page, &moved, false});
    return spans;
  }

  void note_pressure(const Plan& plan, const Terms& terms) {
    size_t released = 0;
    for (const Span page : plan.released) released += page.bytes();
    if (excess(plan.new_bytes, released) > terms.wanted_room) {
      pool_.heaps.leeway.set(Leeway::tight);
    } else if (released > 0 || !plan.moved.empty()) {
      if (plan.gap && static_cast<ptrdiff_t>(terms.wanted_room) < terms.room)
        pool_.bound.on_move(need_.size, plan.fill.bytes(), heap_.allocations_since_last_move());
    } else if (plan.new_bytes > 0) {
      pool_.heaps.leeway.set(pool_.bound.is_relaxed() ? Leeway::relaxed : Leeway::usual);
    }
  }

  // False if the driver or the limit refuses.
  bool move_and_map(Work& work, size_t page_bytes) {
    pager_.remove_pages(heap_, work.released.blocks);
    for (std::vector<Block*>& pages = work.moved.blocks; !pages.empty(); pages.pop_back()) {
      work.place.prepare();
      Block* const page = pager_.move_page(heap_, *pages.back(), work.gap);
      if (!page) return false;
      work.place.blocks.push_back(page);
    }
    for (size_t bytes = page_bytes; work.gap;) {
      work.place.prepare();
      bytes = std::min(bytes, work.gap->size);
      if (Block* const page = pager_.add_page(heap_, work.gap, bytes)) {
        work.place.blocks.push_back(page);
      } else if ((bytes = round_down(bytes / 2, kHugePage)) == 0) {
        return false;
      }
    }
    return true;
  }

  Pool& pool_;
  Pager& pager_;
  Heap& heap_;
  const Need need_;
  const Effort effort_;
  bool is_device_full_ = false;
  WaitTicket ticket_{pool_};
  Claims awaited_;  // destroyed first, so that whoever the ticket wakes finds them free
};

Block* add_chunk(Heap& heap, const Need& need, size_t least) {
  Pager& pager = heap.pool().pager;
  const size_t wanted = chunk_bytes_for(need, heap.pool());
  Block* const chunk = wanted > least ? pager.add_chunk(heap, need.zone, wanted) : nullptr;
  return chunk ? chunk : pager.add_chunk(heap, need.zone, least);
}

}  // namespace

Address grow(Heap& heap, Request& request, Effort effort) {
  const Need need{request.size, request.alignment, heap.pool().heaps.zone_for(request.size)};
  Address address = 0;
  Growth(heap, need, effort).run([&](const Plan& plan, Claims& claims) {
    Span place = plan.place;
    if (place.is_empty()) {
      claims.prepare();
      Block* const chunk = add_chunk(heap, need, plan.new_bytes);
      if (!chunk) return false;
      claims.blocks.push_back(chunk);
      place = place_in(chunk->span(), need.zone, need.size, need.alignment);
    }
    // The claims touch each other, so the last to be freed merges with all the rest.
    const std::lock_guard lock(heap);
    Block* hole = nullptr;
    for (Block* const claim : std::exchange(claims.blocks, {})) hole = heap.unclaim(*claim);
    address = heap.allocate_at({hole, place}, request);
    return true;
  });
  return address;
}

bool make_room(Pool& pool, size_t bytes, Effort effort, const std::function<bool()>& take) {
  return Growth(pool.idle_heap, {bytes}, effort).run([&](const Plan&, Claims&) { return take(); });
}

}  // namespace gpumem::internal
