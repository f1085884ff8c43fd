#include "transfer/large_downloads.hpp"

namespace gpumem::internal {

// The caller holds the mutex. The oldest few are enough, however far a program has run ahead.
void LargeDownloads::forget_finished() {
  constexpr size_t kMostUnfinished = 16;
  size_t unfinished = 0;
  for (auto each = downloads_.begin(); each != downloads_.end() && unfinished < kMostUnfinished;) {
    if (each->start.poll() && each->end && each->end->poll()) {
      each = downloads_.erase(each);
      --count_;
    } else {
      ++each;
      ++unfinished;
    }
  }
}

LargeDownloads::Position LargeDownloads::begin(const StreamRef& stream) {
  Fence start = stream.query_or_mark();
  const std::lock_guard lock(mutex_);
  forget_finished();
  const auto added = downloads_.insert(downloads_.end(), {std::move(start), std::nullopt});
  ++count_;
  return added;
}

void LargeDownloads::end(Position download, const StreamRef& stream) noexcept {
  Fence fence;
  try {
    fence = stream.mark();
  } catch (const std::exception&) {
    // It then counts as over, which costs only speed.
  }
  const std::lock_guard lock(mutex_);
  download->end = std::move(fence);
}

bool LargeDownloads::look_for_one(const StreamRef& stream) {
  const std::lock_guard lock(mutex_);
  forget_finished();
  return std::any_of(downloads_.begin(), downloads_.end(), [&](const Download& each) {
    const Timeline& timeline = *each.start.timeline;
    return &timeline != stream.timeline.get() && &timeline.clock() == &stream.timeline->clock() &&
           each.start.has_passed() && !(each.end && each.end->has_passed());
  });
}

}  // namespace gpumem::internal
