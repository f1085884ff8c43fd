#include "pages/dedicated_range.hpp"

#include "base/vectors.hpp"

namespace gpumem::internal {

std::unique_ptr<DedicatedRange> DedicatedRange::reserve(PageSource& source, Role role,
                                                        size_t max_bytes) {
  auto range = std::make_unique<DedicatedRange>(source, role, max_bytes);
  const size_t bytes = round_up(max_bytes, kHugePage);
  range->span_ = source.reserve(bytes, bytes);
  return range->span_.is_empty() ? nullptr : std::move(range);
}

DedicatedRange::~DedicatedRange() {
  unmap_beyond(0);
  if (!span_.is_empty()) source_.unreserve(span_);
}

bool DedicatedRange::map_up_to(size_t bytes) {
  // A page unmaps only whole, so these are also the steps in which a growable block can shrink.
  constexpr size_t kLargestStep = 64 * MiB;
  const size_t wanted = round_up(bytes, kHugePage);
  // One descriptor exports one page.
  const size_t step = role_ == Role::shareable ? wanted : kLargestStep;
  Cleanup undo([this, before = mapped_bytes()] { unmap_beyond(before); });
  while (mapped_bytes() < wanted) {
    const size_t start = mapped_bytes();
    const size_t end = std::min(start + step, wanted);
    reserve_one_more(page_ends_);
    if (!source_.map({span_.begin + start, span_.begin + end}, role_ == Role::shareable))
      return false;
    page_ends_.push_back(end);
  }
  if (role_ == Role::shareable) clear();
  undo.dismiss();
  return true;
}

// An importer sees the whole page, so none of it may hold earlier data.
void DedicatedRange::clear() {
  Context& context = source_.context();
  Stream const stream = context.create_stream(0);
  const Cleanup destroy([&] { context.destroy_stream(stream); });
  context.fill(span_.begin, Pattern{}, span_.bytes(), stream);
  Cleanup outlast_the_fill([&] { context.drain(stream); });
  context.wait_for(stream);
  outlast_the_fill.dismiss();
}

void DedicatedRange::map_import(int fd) {
  page_ends_.reserve(1);
  source_.map_import(span_, fd);
  page_ends_.push_back(span_.bytes());
}

void DedicatedRange::unmap_beyond(size_t bytes) noexcept {
  while (pages() > 0) {
    const size_t start = pages() > 1 ? page_ends_[pages() - 2] : 0;
    if (start < bytes) return;
    source_.unmap({span_.begin + start, span_.begin + page_ends_.back()});
    page_ends_.pop_back();
  }
}

}  // namespace gpumem::internal
