// A recorded program. A line "+N" allocates N bytes, and "-K" frees the K-th block, from zero.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memory/patterns.hpp"

namespace bench {

struct StepFile {
  struct Step {
    bool is_free;
    size_t block;
  };

  std::string name;  // The file's, without its folder and extension.
  std::vector<Step> steps;
  std::vector<size_t> sizes;  // Of each block.
  size_t peak_bytes = 0;
  std::optional<size_t> limit;  // The factor times the peak.
};

// Reads "FILE" or "FILE:LIMIT_FACTOR". Throws, naming the line, if the file is malformed.
StepFile read_step_file(const std::string& argument);

// Plays the file twice, so that the second pass meets what the first left cached. Under a limit,
// refusals are counted; with none, they are errors.
Pattern replay(const StepFile& file, size_t limit);

}  // namespace bench
