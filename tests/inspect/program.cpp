// A program to be watched from outside, through environment variables and tools.
// Usage: watched_program SCENARIO [ARGUMENT]
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <gpumem/gpumem.hpp>
#include <iostream>
#include <thread>
#include <vector>

namespace {

using gpumem::check;
constexpr size_t MiB = size_t{1} << 20;

void* allocate(const char* label, size_t bytes, gpumem_stream_t stream = nullptr) {
  const gpumem::scoped_label scope(label);
  void* block = nullptr;
  check(gpumem_malloc(&block, bytes, stream));
  return block;
}

void run_frames(gpumem_stream_t stream) {
  std::vector<char> image(8 * MiB);
  for (size_t frame = 1; frame <= 6; ++frame) {
    void* const input = allocate("camera image", image.size(), stream);
    check(gpumem_h2d(input, image.data(), image.size(), stream));
    void* const scratch = allocate("solver scratch", frame * 100 * MiB, stream);
    allocate("keyframes", 40 * MiB, stream);
    check(gpumem_d2h(image.data(), input, image.size(), stream));
    check(gpumem_free(scratch, stream));
    check(gpumem_d2h(image.data(), input, MiB, stream));
    check(gpumem_free(input, stream));
    check(gpumem_stream_synchronize(stream));
  }
}

// Peaks at 1,148 MiB, leaks six keyframes, and makes 4,000 small copies.
void mapping(const char* map_label) {
  void* const map = allocate(map_label, 300 * MiB);
  {
    const gpumem::scoped_label scope("poses");
    const char pose[64] = {};
    for (size_t i = 0; i < 4000; ++i) {
      check(gpumem_h2d_async(static_cast<char*>(map) + i * 64, pose, sizeof pose, nullptr));
    }
  }
  const gpumem::stream stream;
  std::thread([&] { run_frames(stream); }).join();
  check(gpumem_free_sync(map));
}

void leak() {
  struct FreedAtExit {
    ~FreedAtExit() { gpumem_free_deferred(block); }
    void* block = nullptr;
  };
  static FreedAtExit older_than_gpumem;
  older_than_gpumem.block = allocate("static", 1);
  for (int i = 0; i < 3; ++i) allocate("cache", 1000);
  gpumem_request_t request{};
  request.struct_size = sizeof request;
  request.bytes = 10;
  request.kind = GPUMEM_KIND_PINNED;
  void* pinned = nullptr;
  check(gpumem_malloc_ex(&pinned, &request));
  std::memset(pinned, 0, request.bytes + 1);
  check(gpumem_free_deferred(pinned));
}

// A plugin allocates as it loads: first on a thread that it waits for, and then while another
// thread makes findings.
void with_plugin(const char* path) {
  constexpr int kRounds = 200;
  check(gpumem_free_sync(allocate("the first call stack loads the unwinder", 1)));
  const auto load_and_unload = [&] {
    if (void* const plugin = dlopen(path, RTLD_NOW)) dlclose(plugin);
  };
  setenv("GPUMEM_TEST_ON_HELPER", "1", 1);
  load_and_unload();
  unsetenv("GPUMEM_TEST_ON_HELPER");
  std::thread finder([] {
    for (int i = 0; i < kRounds; ++i) {
      gpumem::pinned_buffer<char> overrun(1, nullptr);
      overrun.data()[1] = 0;
      gpumem_debug_check();
    }
  });
  for (int i = 0; i < kRounds; ++i) load_and_unload();
  finder.join();
}

// Holds 600 MiB from before its trace, and then fails to get 500 more.
void late(const char* trace) {
  allocate("older", 600 * MiB);
  check(gpumem_set_setting("trace", trace));
  check(gpumem_set_limit(0, 1000 * MiB));
  void* none = nullptr;
  gpumem_malloc(&none, 500 * MiB, nullptr);
}

// Only its trims keep the sizes from adding up.
void growing() {
  for (size_t size = 64 * MiB; size <= 512 * MiB; size += 64 * MiB) {
    check(gpumem_free_deferred(allocate("frame", size)));
    check(gpumem_trim(0, 0));
  }
}

// Six submaps of 4 MiB in room for two, and then a look at the first.
void regions() {
  check(gpumem_set_limit(0, 8 * MiB));
  const gpumem::stream stream;
  gpumem::region_options options;
  options.label = "submap";
  std::vector<gpumem::region> submaps;
  std::vector<gpumem::byte_buffer> points;
  for (int i = 0; i < 6; ++i) {
    points.emplace_back(4 * MiB, gpumem::lease(submaps.emplace_back(options), stream));
    stream.synchronize();
  }
  const gpumem::lease lease(submaps.front(), stream, gpumem::lease_access::read_only);
}

// Its stand-in for a kernel is off by one, and two owners free one block.
void buggy() {
  const gpumem::stream stream;
  const gpumem::scoped_label label("mesh");
  gpumem::buffer<int> mesh(100, stream);
  const auto clear = [](int* first, size_t count) {
    std::memset(first, 0, (count + 1) * sizeof(int));
  };
  gpumem::launch_on_host(stream, clear, mesh.data(), mesh.size());
  const gpumem::unique_ptr<int> second_owner(mesh.data());
  std::cout << "done";
}

// Each frame's block is freed on a stream that gpumem never sees again.
void pending() {
  std::vector<gpumem::stream> streams(40);
  for (const gpumem::stream& stream : streams)
    check(gpumem_free_deferred(allocate("frame", 32 * MiB, stream)));
}

// A trace must not take the place of the closed output.
void closed_output() {
  close(STDOUT_FILENO);
  allocate("quiet", MiB);
  std::cout << "not for the trace" << std::endl;
}

void churn() {
  for (int i = 0; i < 30; ++i) {
    check(gpumem_free_sync(allocate("frame", 2 * MiB)));
    check(gpumem_trim(0, 0));
  }
}

void crash() {
  allocate("before the crash", MiB);
  void* none = nullptr;
  if (gpumem_malloc(&none, MiB * MiB * 4, nullptr) != GPUMEM_OK) std::raise(SIGKILL);
}

// The child's exit must leave the parent's trace alone.
void with_child() {
  void* const block = allocate("parent", MiB);
  if (fork() == 0) std::exit(0);
  wait(nullptr);
  check(gpumem_free(block, nullptr));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string scenario = argc > 1 ? argv[1] : "";
  if (scenario == "mapping") {
    mapping(argc > 2 ? argv[2] : "voxel map");
  } else if (scenario == "leak") {
    leak();
  } else if (scenario == "plugin" && argc > 2) {
    with_plugin(argv[2]);
  } else if (scenario == "late" && argc > 2) {
    late(argv[2]);
  } else if (scenario == "growing") {
    growing();
  } else if (scenario == "regions") {
    regions();
  } else if (scenario == "buggy") {
    buggy();
  } else if (scenario == "pending") {
    pending();
  } else if (scenario == "closed") {
    closed_output();
  } else if (scenario == "churn") {
    churn();
  } else if (scenario == "crash") {
    crash();
  } else if (scenario == "fork") {
    with_child();
  } else {
    throw std::invalid_argument("no such scenario");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
