// A trace file being written. Failures throw Error, and leave a file that still opens.
#pragma once

#include <string>
#include <vector>

#include "os/file.hpp"
#include "trace/observer.hpp"

namespace gpumem::internal {

class TraceFile {
 public:
  // Never opens a file that exists: it then adds the process id to the name.
  explicit TraceFile(const std::string& wanted_path);

  const std::string& path() const { return path_; }

  void begin();
  // Also writes the labels that are new since the last call.
  void append(const std::vector<trace::Event>& events);
  void end();

 private:
  void add_chunk(trace::ChunkType type, const void* payload, size_t bytes);
  void write_out();

  std::string path_;
  NewFile file_;
  LabelId written_labels_ = 0;
  std::string unwritten_;
};

}  // namespace gpumem::internal
