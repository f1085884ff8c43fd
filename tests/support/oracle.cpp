#include "support/oracle.hpp"

#include <algorithm>
#include <set>

namespace test {
namespace {

constexpr size_t kPage = size_t{2} << 20;

size_t rounded(size_t value, size_t step) { return (value + step - 1) / step * step; }

// A block's size is rounded up to this at most.
constexpr size_t kPadding = 512;

}  // namespace

Oracle::Time Oracle::now() {
  const std::lock_guard lock(mutex_);
  return now_;
}

void Oracle::add(const void* ptr, size_t bytes, bool is_growable) {
  const auto begin = reinterpret_cast<uintptr_t>(ptr);
  const std::lock_guard lock(mutex_);
  held_.insert({ptr, {begin, begin + rounded(bytes, is_growable ? kPage : kPadding), ++now_}});
}

// Another thread may have been given the address again already, so the oldest entry is the one.
void Oracle::remove(const void* ptr) {
  const std::lock_guard lock(mutex_);
  removed_.push_back(held_.extract(held_.lower_bound(ptr)).mapped());
  removed_.back().removed_at = ++now_;
}

void Oracle::forget_the_past() {
  const std::lock_guard lock(mutex_);
  removed_.clear();
}

bool Oracle::would_fit(size_t bytes, size_t alignment, bool needs_own_pages, Time start) {
  const std::lock_guard lock(mutex_);
  std::vector<Held> blocks;
  for (const auto& entry : held_) blocks.push_back(entry.second);
  std::copy_if(removed_.begin(), removed_.end(), std::back_inserter(blocks),
               [&](const Held& block) { return block.removed_at > start; });
  std::set<uintptr_t> pages;
  for (const Held& block : blocks) {
    for (uintptr_t page = block.begin / kPage; page * kPage < block.end; ++page) pages.insert(page);
  }
  if (pages.size() * kPage + rounded(bytes, kPage) <= limit_) return true;
  if (needs_own_pages) return false;

  // Or else it needs a hole between two blocks, in pages that have to stay anyway. Those that hold
  // only blocks which have been freed since might not have been there.
  std::sort(blocks.begin(), blocks.end(),
            [](const Held& one, const Held& other) { return one.begin < other.begin; });
  std::set<uintptr_t> certain;
  for (const auto& [ptr, block] : held_) {
    if (block.added_at <= start)
      certain.insert({block.begin / kPage, std::max(block.end - kPadding, block.begin) / kPage});
  }
  uintptr_t reached = 0;
  for (const Held& block : blocks) {
    const uintptr_t begin = rounded(reached, std::max(alignment, kPadding));
    const uintptr_t end = begin + rounded(bytes, kPadding);
    const bool is_mapped = certain.count(begin / kPage) && certain.count((end - 1) / kPage) &&
                           (end - 1) / kPage - begin / kPage <= 1;
    if (end <= block.begin && is_mapped) return true;
    reached = std::max(reached, block.end);
  }
  return false;
}

}  // namespace test
