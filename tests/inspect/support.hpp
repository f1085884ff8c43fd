// What the tests of labels, debug mode and traces share.
#pragma once

#include <gpumem/debug.h>
#include <unistd.h>

#include <cstdio>

#include "support/helpers.hpp"

namespace test {

class Labelled {
 public:
  explicit Labelled(const std::string& label) { ok(gpumem_push_label(label.c_str())); }
  Labelled(const Labelled&) = delete;
  Labelled& operator=(const Labelled&) = delete;
  ~Labelled() { gpumem_pop_label(); }
};

// Takes over standard error while it lives.
class Printed {
 public:
  Printed() { dup2(fileno(file_), STDERR_FILENO); }
  Printed(const Printed&) = delete;
  Printed& operator=(const Printed&) = delete;
  ~Printed() {
    dup2(before_, STDERR_FILENO);
    close(before_);
    std::fclose(file_);
  }

  std::string text() const {
    std::fflush(stderr);
    std::string all(static_cast<size_t>(lseek(STDERR_FILENO, 0, SEEK_CUR)), '\0');
    lseek(STDERR_FILENO, 0, SEEK_SET);
    return ::read(STDERR_FILENO, all.data(), static_cast<unsigned>(all.size())) < 0 ? "unreadable"
                                                                                    : all;
  }
  bool has(const std::string& words) const { return text().find(words) != std::string::npos; }

 private:
  FILE* file_ = std::tmpfile();
  int before_ = dup(STDERR_FILENO);
};

}  // namespace test
