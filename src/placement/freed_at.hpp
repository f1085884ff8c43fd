// When the bytes of a free block were freed.
//
// Free neighbours always merge. With one epoch for the result, a small temporary that comes and
// goes at the edge of a huge idle block would keep all of it pending. So a free block remembers the
// part that was freed last, and one earlier epoch for all the rest. Each is an upper bound: a byte
// may have been freed before its epoch, never after.
#pragma once

#include "base/bytes.hpp"
#include "sync/context_clock.hpp"

namespace gpumem::internal {

struct FreedAt {
  static FreedAt all(Span span, Epoch epoch) { return {epoch, span, 0}; }

  // The same facts for `part` of the block alone.
  FreedAt within(Span part) const {
    const Span inside = latest_part.clipped_to(part);
    return inside.is_empty() ? all(part, earlier) : FreedAt{latest, inside, earlier};
  }

  // Visits the up to three parts of `span` with their epochs, from the highest address down. Epochs
  // up to `proven` are all alike, so they make one part.
  template <class Visit>
  void for_each_part(Span span, Epoch proven, Visit visit) const {
    const FreedAt facts = within(span);
    const Span middle = facts.latest <= proven ? span : facts.latest_part;
    if (middle.end < span.end) visit(Span{middle.end, span.end}, facts.earlier);
    visit(middle, facts.latest);
    if (span.begin < middle.begin) visit(Span{span.begin, middle.begin}, facts.earlier);
  }

  Epoch latest;
  Span latest_part;  // a split leaves it as it is, so it may reach beyond the block
  Epoch earlier;
};

// Makes `into`, the facts of `span`, those of `span` and `other_span` together. The two touch.
// Returns how many bytes now count as freed at the latest epoch although they were not.
inline size_t merge(FreedAt& into, Span span, const FreedAt& other, Span other_span) {
  FreedAt newer = into.within(span);
  FreedAt older = other.within(other_span);
  if (newer.latest < older.latest) {
    std::swap(newer, older);
    std::swap(span, other_span);
  }
  const Span both{std::min(newer.latest_part.begin, older.latest_part.begin),
                  std::max(newer.latest_part.end, older.latest_part.end)};
  const bool is_same_epoch = newer.latest == older.latest;
  const size_t widening =
      both.bytes() - newer.latest_part.bytes() - (is_same_epoch ? older.latest_part.bytes() : 0);

  // Three epochs must become two. Either the latest part widens to take in the older block's, or
  // the rest takes the older block's epoch. The way that makes fewer bytes look younger wins.
  const size_t rest =
      span.bytes() - newer.latest_part.bytes() + other_span.bytes() - older.latest_part.bytes();
  if (is_same_epoch || widening < rest) {
    into = {newer.latest, both, std::max(newer.earlier, older.earlier)};
    return widening;
  }
  into = {newer.latest, newer.latest_part, std::max(newer.earlier, older.latest)};
  return 0;
}

}  // namespace gpumem::internal
