#include "trace/labels.hpp"

#include <deque>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/shared_mutex.hpp"
#include "trace/printable.hpp"

namespace gpumem::internal {
namespace {

constexpr size_t kDeepest = 64;

struct Names {
  SharedMutex mutex;
  std::deque<std::string> texts{1};
  std::unordered_map<std::string_view, LabelId> ids;

  LabelId find(const std::string& text) {
    const auto found = ids.find(text);
    return found == ids.end() ? 0 : found->second;
  }
};

Names& names() {
  static auto* const all = new Names;
  return *all;
}

// It has no destructor, so it still works in those of other thread-locals.
thread_local struct {
  LabelId current;
  size_t depth;
  LabelId outer[kDeepest];
} stack;

std::string checked_text(const char* text) {
  const size_t length = strnlen(text, trace::kLongestLabel + 1);
  if (length == 0 || length > trace::kLongestLabel) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the label is %s; it takes 1 to %zu bytes",
         length ? "too long" : "empty", trace::kLongestLabel);
  }
  return trace::printable({text, length});
}

}  // namespace

LabelId find_label(const char* text) {
  const std::string shown = checked_text(text);
  const std::shared_lock lock(names().mutex);
  return names().find(shown);
}

LabelId label_for(const char* text) {
  if (const LabelId known = find_label(text)) return known;
  Names& all = names();
  const std::lock_guard lock(all.mutex);
  // A program that makes up labels without end goes on running, in bounded memory.
  const bool is_full = all.texts.size() >= trace::kMostLabels;
  std::string shown = is_full ? "(further labels)" : checked_text(text);
  if (const LabelId known = all.find(shown)) return known;
  const auto label = static_cast<LabelId>(all.texts.size());
  all.texts.push_back(std::move(shown));
  Cleanup undo([&] { all.texts.pop_back(); });
  all.ids.emplace(all.texts.back(), label);
  undo.dismiss();
  return label;
}

LabelId label_count() {
  const std::shared_lock lock(names().mutex);
  return static_cast<LabelId>(names().texts.size() - 1);
}

const std::string& label_text(LabelId label) {
  const std::shared_lock lock(names().mutex);
  return names().texts[label];
}

void push_label(LabelId label) {
  if (stack.depth == kDeepest) {
    fail(GPUMEM_ERROR_INVALID_STATE, "this thread has %zu labels open; pop one first", kDeepest);
  }
  if (!is_watched(kLabelWatcher)) watchers |= kLabelWatcher;
  stack.outer[stack.depth++] = std::exchange(stack.current, label);
}

void pop_label() {
  if (stack.depth == 0) fail(GPUMEM_ERROR_INVALID_STATE, "this thread has no label to pop");
  stack.current = stack.outer[--stack.depth];
}

LabelId current_label() { return stack.current; }

LabelOverride::LabelOverride(LabelId label) : before_(std::exchange(stack.current, label)) {}

LabelOverride::~LabelOverride() { stack.current = before_; }

}  // namespace gpumem::internal
