#include "memory/step_file.hpp"

#include <charconv>
#include <filesystem>
#include <fstream>

#include "harness/units.hpp"

namespace bench {
namespace {

// Beyond any device, and small enough that a peak times a factor cannot overflow.
constexpr size_t kMostLiveBytes = GiB * GiB / KiB;
constexpr double kLargestFactor = 1000;

template <class Number>
bool parse_whole(std::string_view text, Number& number) {
  const char* end = text.end();
  const auto [stop, error] = std::from_chars(text.begin(), end, number);
  return error == std::errc() && stop == end;
}

class Reader {
 public:
  explicit Reader(StepFile& file) : file_(file) {}

  void read(std::string_view line) {
    const size_t first = line.find_first_not_of(" \t\r");
    if (first == std::string_view::npos) return;
    line = line.substr(first, line.find_last_not_of(" \t\r") + 1 - first);
    size_t number = 0;
    require((line[0] == '+' || line[0] == '-') && parse_whole(line.substr(1), number),
            "expected +BYTES or -BLOCK, with a whole number");
    line[0] == '+' ? allocate(number) : free(number);
  }

 private:
  void allocate(size_t bytes) {
    require(bytes <= kMostLiveBytes - live_bytes_, "more than 1 PiB would be live");
    file_.steps.push_back({false, file_.sizes.size()});
    file_.sizes.push_back(bytes);
    is_live_.push_back(true);
    live_bytes_ += bytes;
    file_.peak_bytes = std::max(file_.peak_bytes, live_bytes_);
  }

  void free(size_t block) {
    require(block < is_live_.size(), "this block is not allocated yet; blocks count from zero");
    require(is_live_[block], "this block was freed before");
    file_.steps.push_back({true, block});
    is_live_[block] = false;
    live_bytes_ -= file_.sizes[block];
  }

  StepFile& file_;
  std::vector<bool> is_live_;
  size_t live_bytes_ = 0;
};

StepFile read_steps(const std::string& path) {
  std::ifstream text(path);
  StepFile file;
  file.name = std::filesystem::path(path).stem();
  Reader reader(file);
  size_t line_number = 1;
  try {
    for (std::string line; std::getline(text, line); ++line_number) reader.read(line);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(path + ":" + std::to_string(line_number) + ": " + error.what());
  }
  if (!text.eof()) throw std::runtime_error("cannot read the step file " + path);
  if (file.peak_bytes == 0) throw std::runtime_error(path + ": no step allocates anything");
  return file;
}

}  // namespace

StepFile read_step_file(const std::string& argument) {
  const size_t colon = argument.rfind(':');
  if (colon == std::string::npos || std::filesystem::exists(argument)) return read_steps(argument);

  double factor = 0;
  if (!parse_whole(argument.substr(colon + 1), factor) ||
      !(factor >= 1 && factor <= kLargestFactor)) {
    throw std::runtime_error(argument + ": no such file, and no factor from 1 to 1000 ends it");
  }
  StepFile file = read_steps(argument.substr(0, colon));
  file.limit = static_cast<size_t>(factor * static_cast<double>(file.peak_bytes));
  return file;
}

Pattern replay(const StepFile& file, size_t limit) {
  const auto play = [file, limit](Trial& trial) {
    const Stream& stream = trial.new_stream();
    for (int pass = 0; pass < 2; ++pass) {
      std::vector<void*> blocks(file.sizes.size());
      for (const auto [is_free, block] : file.steps) {
        if (!trial.has_time()) return;
        if (is_free) {
          trial.free(std::exchange(blocks[block], nullptr), stream);
        } else {
          const size_t bytes = file.sizes[block];
          blocks[block] =
              limit != 0 ? trial.try_allocate(bytes, stream) : trial.allocate(bytes, stream);
        }
      }
      for (void* block : blocks) trial.free(block, stream);
    }
  };
  return {play, 1, limit, Peers::kAll, Calls::kPlain, file.peak_bytes};
}

}  // namespace bench
