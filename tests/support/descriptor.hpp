// A file descriptor that closes itself. The benchmark uses it too, so it must not need Catch2.
#pragma once

#include <unistd.h>

namespace test {

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }
  operator int() const { return fd_; }

 private:
  int fd_;
};

}  // namespace test
