// The labels that the process has used, and each thread's stack of them.
#pragma once

#include <string>

#include "trace/observer.hpp"

namespace gpumem::internal {

// Gives the text an id if it has none. Ids count from 1, and last as long as the process.
LabelId label_for(const char* text);
// Zero if the text was never used.
LabelId find_label(const char* text);
LabelId label_count();
// "" for zero.
const std::string& label_text(LabelId label);

void push_label(LabelId label);
void pop_label();
LabelId current_label();

// Puts a label, or none, in force without using the stack.
class LabelOverride {
 public:
  explicit LabelOverride(LabelId label);
  LabelOverride(const LabelOverride&) = delete;
  LabelOverride& operator=(const LabelOverride&) = delete;
  ~LabelOverride();

 private:
  LabelId before_;
};

}  // namespace gpumem::internal
