#include "extras/command/trace_files.hpp"

#include <cerrno>

#include "extras/command/reader.hpp"
#include "trace/printable.hpp"

namespace gpumem::command {

namespace fs = std::filesystem;

std::ifstream open_trace(const std::string& path) {
  const fs::path name = fs::u8path(path);
  if (fs::exists(name) && !fs::is_regular_file(name)) {
    throw BadTrace(path + ": not a regular file");
  }
  std::ifstream file(name, std::ios::binary);
  if (!file) throw BadTrace(path + ": " + std::generic_category().message(errno));
  return file;
}

bool holds_a_trace(const std::string& path) {
  if (std::error_code absent; !fs::is_regular_file(fs::u8path(path), absent)) return false;
  const trace::FileHeader header;
  char magic[sizeof header.magic] = {};
  std::ifstream(fs::u8path(path), std::ios::binary).read(magic, sizeof magic);
  return std::memcmp(magic, header.magic, sizeof magic) == 0;
}

std::string later_trace_note(const fs::path& trace) {
  const std::string prefix = trace.filename().u8string() + '.';
  fs::path latest = trace;
  std::error_code ignored;
  for (const fs::path& other : fs::directory_iterator(fs::absolute(trace).parent_path(), ignored)) {
    const std::string name = other.filename().u8string();
    if (name.rfind(prefix, 0) == 0 &&
        name.find_first_not_of("-0123456789", prefix.size()) == name.npos &&
        fs::last_write_time(other, ignored) >= fs::last_write_time(latest, ignored)) {
      latest = other;
    }
  }
  if (latest == trace) return "";
  return "A later run or another process wrote " + trace::printable(latest.filename().u8string()) +
         '.';
}

}  // namespace gpumem::command
