// The first call of a process, on top of creating the CUDA context, and its first large block. Each
// happens once, so every sample takes a child process.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <iostream>

#include "harness/timing.hpp"
#include "rows/rows.hpp"
#include "support/device.hpp"
#include "support/library.hpp"

namespace bench {
namespace {

std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

double time_in_child(const std::string& arguments) {
  const std::string command = "/proc/" + std::to_string(getpid()) + "/exe " + arguments;
  FILE* child = popen(command.c_str(), "r");
  require(child != nullptr, "cannot start a child process");
  std::array<char, 64> line{};
  const bool answered = std::fgets(line.data(), line.size(), child) != nullptr;
  require(pclose(child) == 0 && answered, "the child process failed");
  return std::stod(line.data());
}

Figures first_call() {
  Figures figures =
      interleave({{"gpumem_malloc", [] { return time_in_child(kFirstCallFlag); }}}, 0);
  figures.push_back({"allowed", 30 * kMillisecond});
  return figures;
}

Figures first_gibibyte() {
  std::vector<Contender> contenders;
  for (const Library& library : libraries()) {
    std::string arguments = kFirstGibibyteFlag;
    if (!library.path.empty()) arguments += " --baseline " + shell_word(library.path);
    contenders.push_back({library.name, [arguments] { return time_in_child(arguments); }});
  }
  Figures figures = interleave(contenders, 0);
  figures.push_back({"allowed", 2 * kMillisecond});
  return figures;
}

void print_allocation_ns(const Library& library, size_t bytes) {
  const Stream stream;
  stream.wait();
  void* ptr = nullptr;
  const double elapsed =
      time_ns([&] { library.check(library.api->gpumem_malloc(&ptr, bytes, stream)); });
  check(cudaMemsetAsync(ptr, 0, bytes, stream));
  stream.wait();
  library.check(library.api->gpumem_free(ptr, stream));
  std::cout << std::fixed << elapsed << '\n';
}

}  // namespace

void print_first_call_ns() {
  check(cudaSetDevice(0));
  print_allocation_ns(tested_library(), 4 * KiB);
}

void print_first_gibibyte_ns() {
  check(cudaSetDevice(0));
  const Library& library = libraries().back();
  library.check(library.api->gpumem_init(0));
  print_allocation_ns(library, GiB);
}

void add_start_up_rows(Rows& rows) {
  rows.push_back({"start/first-call", ceiling(1), first_call});
  rows.push_back({"start/first-1GiB", ceiling(1), first_gibibyte});
}

}  // namespace bench
