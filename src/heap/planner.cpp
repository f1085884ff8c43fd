#include "heap/planner.hpp"

#include <algorithm>
#include <set>

namespace gpumem::internal {
namespace {

// Pieces that touch, within one range.
struct Run {
  Span span;
  Zone zone;
};

template <class IsUsable>
std::vector<Run> runs_of(const std::vector<FreedPiece>& pieces, IsUsable is_usable) {
  std::vector<Run> runs;
  for (const FreedPiece& piece : pieces) {
    if (!is_usable(piece)) continue;
    const bool starts_range = piece.block->starts_range && piece.span.begin == piece.block->address;
    if (!runs.empty() && runs.back().span.end == piece.span.begin && !starts_range) {
      runs.back().span.end = piece.span.end;
    } else {
      runs.push_back({piece.span, piece.block->zone});
    }
  }
  return runs;
}

// The pages that lie wholly in such runs. Those of short runs come first, because a long run is
// more likely to serve a later request as it is.
template <class IsUsable>
std::vector<Span> pages_of(const std::vector<FreedPiece>& pieces, const AddressSpace& space,
                           IsUsable is_usable) {
  std::vector<Run> runs = runs_of(pieces, is_usable);
  const auto is_short = [](const Run& run) { return run.span.bytes() < kHugePage; };
  runs.erase(std::remove_if(runs.begin(), runs.end(), is_short), runs.end());
  std::sort(runs.begin(), runs.end(), [](const Run& one, const Run& other) {
    return std::pair(one.span.bytes(), one.span.begin) <
           std::pair(other.span.bytes(), other.span.begin);
  });
  std::vector<Span> pages;
  for (const Run& run : runs)
    space.for_each_page_in(run.span, [&](Span page) { pages.push_back(page); });
  return pages;
}

class Planner {
 public:
  Planner(const std::vector<FreedPiece>& pieces, const AddressSpace& space, const Need& need,
          const Terms& terms)
      : pieces_(pieces),
        space_(space),
        need_(need),
        terms_(terms),
        runs_(runs_of(pieces, [&](const FreedPiece& piece) {
          return piece.serves_asker || piece.wait <= terms.reach;
        })) {}

  // From the cheapest way up.
  std::optional<Plan> plan() const {
    const size_t rounded = round_up(need_.size, kHugePage);
    if (need_.zone == Zone::dedicated) return with_pages({{}, nullptr, rounded});
    if (std::optional<Plan> plan = in_a_run(false)) return plan;
    if (!terms_.has_gaps) {
      if (std::optional<Plan> plan = with_pages({{}, nullptr, rounded})) return plan;
    } else {
      for (const Site& site : {beside_runs(), in_a_fresh_gap()}) {
        if (std::optional<Plan> plan = site.gap ? with_pages(site) : std::nullopt) return plan;
      }
    }
    return terms_.may_mix_zones ? in_a_run(true) : std::nullopt;
  }

 private:
  // A place, of which `missing` bytes have no pages. They are at one end of `gap`.
  struct Site {
    Span place{};
    Block* gap = nullptr;
    size_t missing = SIZE_MAX;
    bool is_at_gaps_end = false;
  };

  std::optional<Plan> in_a_run(bool is_last_resort) const {
    const Run* best = nullptr;
    Plan plan;
    for (const Run& run : runs_) {
      const bool may_mix = is_last_resort && run.zone != Zone::whole_chunk;
      if (run.zone != need_.zone && !may_mix) continue;
      const Span place = place_in(run.span, run.zone, need_.size, need_.alignment);
      if (place.is_empty() || (!is_last_resort && is_wasteful(place, need_.size))) continue;
      if (best && best->span.bytes() <= run.span.bytes()) continue;
      best = &run;
      plan.place = place;
    }
    return best ? std::optional(plan) : std::nullopt;
  }

  // The site that makes the most of the runs on one side of a gap, or on both.
  Site beside_runs() const {
    Site best;
    const auto consider = [&](Address begin, Block& gap, size_t missing, bool is_at_gaps_end) {
      if (missing < best.missing)
        best = {{begin, begin + need_.size}, &gap, missing, is_at_gaps_end};
    };
    for (size_t i = 0; i < runs_.size(); ++i) {
      const Span run = runs_[i].span;
      if (runs_[i].zone != need_.zone) continue;
      if (Block* const gap = space_.gap_from(run.end)) {
        const Address begin = align_up(run.begin, need_.alignment);
        const bool has_next = i + 1 < runs_.size() && runs_[i + 1].span.begin == gap->end() &&
                              space_.gap_before(gap->end()) == gap;
        const size_t beyond = begin + need_.size - run.end;
        if (begin + need_.size <= (has_next ? runs_[i + 1].span.end : gap->end()))
          consider(begin, *gap, std::min(round_up(beyond, kHugePage), gap->size), false);
      }
      if (Block* const gap = space_.gap_before(run.begin)) {
        const size_t missing = round_up(need_.size - run.bytes(), kHugePage);
        if (missing <= gap->size) consider(run.begin - missing, *gap, missing, true);
      }
    }
    return best;
  }

  // It uses no run, so every free page can move to it, and its gap has room for the last to
  // overshoot.
  Site in_a_fresh_gap() const {
    const size_t missing = round_up(need_.size, kHugePage);
    Block* gap = space_.find_gap(need_.zone, missing + kLargestPage);
    if (!gap) gap = space_.find_gap(need_.zone, missing);
    return gap ? Site{{gap->address, gap->address + need_.size}, gap, missing} : Site{};
  }

  // Decides where the site's missing bytes come from: from growth while there is room for that,
  // then from idle pages, from the asker's pending ones, and last from pages that need a wait.
  std::optional<Plan> with_pages(const Site& site) const {
    Plan plan;
    plan.place = site.place;
    plan.gap = site.gap;
    size_t moved = 0;
    size_t released = 0;
    const auto is_within = [&](ptrdiff_t room) {
      return moved >= site.missing ||
             static_cast<ptrdiff_t>(site.missing - moved - released) <= room;
    };
    const auto wanted_room = std::min(terms_.room, static_cast<ptrdiff_t>(terms_.wanted_room));
    std::set<Address> taken;
    // Offers the free pages outside the place to `take`, until the rest would fit in `room`.
    const auto draw = [&](ptrdiff_t room, auto is_usable, auto take) {
      if (is_within(room)) return;
      for (const Span page : pages_of(pieces_, space_, is_usable)) {
        if (is_within(room)) return;
        if (page.clipped_to(site.place).is_empty() && !taken.count(page.begin) && take(page))
          taken.insert(page.begin);
      }
    };
    const auto release = [&](Span page) {
      plan.released.push_back(page);
      released += page.bytes();
      return true;
    };
    const auto move = [&](Span page) {
      if (moved + page.bytes() > site.gap->size) return false;
      plan.moved.push_back(page);
      moved += page.bytes();
      return true;
    };
    // A page that is larger than its block could be stranded, so only a limit is worth that.
    const auto move_if_small = [&](Span page) {
      return page.bytes() <= std::max(round_up(need_.size, kHugePage), terms_.page_bytes) &&
             move(page);
    };
    const auto is_idle = [](const FreedPiece& piece) { return piece.wait == Wait::none; };
    const auto can_move = [&](const FreedPiece& piece) {
      return piece.serves_asker || is_idle(piece);
    };
    const auto is_in_reach = [&](const FreedPiece& piece) { return piece.wait <= terms_.reach; };
    if (terms_.may_release) draw(wanted_room, is_idle, release);
    if (site.gap) {
      draw(wanted_room, can_move, move_if_small);
      draw(terms_.room, can_move, move);
    }
    if (terms_.may_release) draw(terms_.room, is_in_reach, release);
    if (!is_within(terms_.room)) return std::nullopt;

    plan.new_bytes = excess(site.missing, moved);
    if (site.gap) {
      const size_t page = std::min(terms_.page_bytes, site.gap->size - moved);
      if (plan.new_bytes > 0 && need_.size < page &&
          static_cast<ptrdiff_t>(page - released) <= wanted_room)
        plan.new_bytes = std::max(plan.new_bytes, page);
      const size_t bytes = moved + plan.new_bytes;
      const Address begin = site.is_at_gaps_end ? site.gap->end() - bytes : site.gap->address;
      plan.fill = {begin, begin + bytes};
    }
    return plan;
  }

  const std::vector<FreedPiece>& pieces_;
  const AddressSpace& space_;
  const Need& need_;
  const Terms& terms_;
  const std::vector<Run> runs_;  // that the request can lie in
};

}  // namespace

std::optional<Plan> make_plan(const std::vector<FreedPiece>& pieces, const AddressSpace& space,
                              const Need& need, const Terms& terms) {
  return Planner(pieces, space, need, terms).plan();
}

std::vector<Span> idle_pages(const std::vector<FreedPiece>& pieces, const AddressSpace& space) {
  return pages_of(pieces, space, [](const FreedPiece& piece) { return piece.wait == Wait::none; });
}

}  // namespace gpumem::internal
