// Exit, fork, faults and lost contexts. Each test has a process of its own.
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/helpers.hpp"

using namespace test;

namespace {

bool round_trip(size_t bytes, Stream stream) {
  const Bytes sent = noise(bytes);
  Bytes received(bytes);
  const Block block(bytes, stream);
  return gpumem_h2d(block, sent.data(), bytes, stream) == GPUMEM_OK &&
         gpumem_d2h(received.data(), block, bytes, stream) == GPUMEM_OK && received == sent;
}

void pin_this_thread() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
}

int cpus_of(pid_t thread) {
  cpu_set_t allowed;
  return sched_getaffinity(thread, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
}

// How many CPUs each copy worker may run on.
std::vector<int> cpus_of_workers() {
  std::vector<int> counts;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "gpumem-copy") counts.push_back(cpus_of(std::stoi(task.path().filename())));
  }
  return counts;
}

// Leaves a thread allocating and copying until the process ends.
void keep_busy() {
  static std::atomic<int> rounds{0};
  Stream const stream = platform().create_stream();
  std::thread([stream] {
    for (Bytes host(8 * MiB);; ++rounds) {
      void* ptr = nullptr;
      gpumem_malloc_and_upload(&ptr, host.data(), host.size(), stream);
      gpumem_d2h(host.data(), ptr, host.size(), stream);
      gpumem_free(ptr, stream);
    }
  }).detach();
  REQUIRE(eventually([] { return rounds > 1; }));
}

// Constructed before gpumem and CUDA start, and so destroyed after CUDA has shut down.
struct GlobalOwner {
  GlobalOwner() = default;
  GlobalOwner(const GlobalOwner&) = delete;
  GlobalOwner& operator=(const GlobalOwner&) = delete;
  ~GlobalOwner() {
    if (gpumem_free_deferred(blocks[0]) || gpumem_free(blocks[1], stream) ||
        gpumem_free_sync(blocks[2]) || gpumem_stream_destroy(stream)) {
      std::fputs(gpumem_last_error(), stderr);
    }
  }
  void* blocks[3] = {};
  Stream stream = nullptr;
} global_owner;

size_t thread_count() {
  const std::filesystem::directory_iterator tasks("/proc/self/task");
  return static_cast<size_t>(std::distance(begin(tasks), end(tasks)));
}

}  // namespace

TEST_CASE("a global owner is destroyed after main while another thread copies", "[process]") {
  if (ran_in_own_process()) return;
  keep_busy();
  ok(gpumem_stream_create(&global_owner.stream, nullptr));
  for (void*& block : global_owner.blocks) block = allocate(MiB, global_owner.stream);
}

TEST_CASE("the child of a fork frees nothing and is told why", "[process]") {
  if (ran_in_own_process()) return;
  keep_busy();
  const OwnStream stream;
  const Block block(MiB, stream);
  platform().write(block, 1, MiB, stream);
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(kGateSeconds);
      void* ptr = nullptr;
      const bool is_right =
          gpumem_free(block, stream) == GPUMEM_OK && gpumem_free_deferred(block) == GPUMEM_OK &&
          gpumem_free_sync(block) == GPUMEM_OK &&
          (kIsSanitized || gpumem_malloc(&ptr, 64, stream) == GPUMEM_ERROR_FORKED);
      _exit(is_right ? 0 : 1);
    }
    REQUIRE(exit_code_of(child) == 0);
  }
  platform().wait(stream);
  CHECK(holds(block, 1, MiB));
  CHECK(round_trip(8 * MiB, stream));
}

TEST_CASE("before the first use a forked child works fully", "[process][native]") {
  if (ran_in_own_process()) return;
  REQUIRE(thread_count() <= (kIsSanitized ? 2 : 1));
  ok(gpumem_set_setting("cache_limit", "1G"));
  const pid_t child = fork();
  platform();
  const bool works = round_trip(8 * MiB, nullptr);
  if (child == 0) _exit(works ? 0 : 1);
  CHECK(works);
  CHECK(exit_code_of(child) == 0);
}

TEST_CASE("with one allowed CPU a large copy starts no worker", "[process]") {
  if (ran_in_own_process()) return;
  pin_this_thread();
  const OwnStream stream;
  CHECK(round_trip(70 * MiB, stream));
  CHECK(cpus_of_workers().empty());
}

TEST_CASE("an explicit number of copy threads wins over the CPUs", "[process]") {
  if (ran_in_own_process({"GPUMEM_COPY_THREADS=3"})) return;
  pin_this_thread();
  const OwnStream stream;
  CHECK(round_trip(20 * MiB, stream));
  CHECK(stats().copy_workers == 3);
  CHECK(eventually([] { return cpus_of_workers() == std::vector{1, 1, 1}; }));
}

TEST_CASE("workers keep the process's CPUs when the main thread is pinned", "[process]") {
  if (ran_in_own_process({"OMP_PROC_BIND=true"})) return;
  const int cpus = cpus_of(0);
  if (cpus < 2) SKIP("it needs two CPUs");
  // GNU OpenMP pins the thread that loads it.
  if (!dlopen("libgomp.so.1", RTLD_NOW)) SKIP("it needs GNU OpenMP");
  REQUIRE(cpus_of(0) == 1);
  const OwnStream stream;
  ok(gpumem_init(0));
  pin_this_thread();
  CHECK(round_trip(20 * MiB, stream));
  CHECK(
      eventually([&] { return !cpus_of_workers().empty() && cpus_of_workers().front() == cpus; }));
}

TEST_CASE("workers spin after a copy only if they are told to", "[process]") {
  if (ran_in_own_process({"GPUMEM_COPY_THREADS=1"})) return;
  const OwnStream stream;
  const auto cpu_ms_in_a_pause = [&] {
    CHECK(round_trip(4 * MiB, stream));
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    return (std::clock() - before) * 1000 / CLOCKS_PER_SEC;
  };
  cpu_ms_in_a_pause();
  const auto asleep = cpu_ms_in_a_pause();
  ok(gpumem_set_setting("copy_spin_us", "400000"));
  CHECK(cpu_ms_in_a_pause() > asleep + 20);
}

TEST_CASE("the cudaMalloc segment source serves the same calls", "[process][held]") {
  if (ran_in_own_process({"GPUMEM_SEGMENT_SOURCE= cudaMalloc\r"})) return;
  const SlateWithStream slate;
  ok(gpumem_set_setting("cache_limit", "0"));
  CHECK(round_trip(40 * MiB, slate.stream));
  const OwnStream other;
  Gate gate(other);
  // Giving these segments back would wait for the gate.
  ok(gpumem_stream_synchronize(slate.stream));
  CHECK(stats().reserved_bytes == 40 * MiB);
  gate.open();
}

TEST_CASE("after a kernel fault every call returns", "[process][planted]") {
  if (ran_in_own_process()) return;
  const OwnStream faulting;
  Stream stream = nullptr;
  ok(gpumem_stream_create(&stream, nullptr));
  Bytes host(64 * MiB);
  void* const blocks[] = {allocate(host.size(), stream), allocate(MiB, stream),
                          allocate(MiB, stream, GPUMEM_KIND_PINNED)};
  auto copying = on_thread([&] {
    gpumem_status_t status = GPUMEM_OK;
    while (status == GPUMEM_OK) {
      status = gpumem_h2d_async(blocks[0], host.data(), host.size(), stream);
      if (status == GPUMEM_OK) status = gpumem_d2h(host.data(), blocks[0], host.size(), stream);
    }
    return status;
  });
  platform().dawdle(50'000, faulting);
  platform().fault(faulting);
  CHECK(copying.get() == GPUMEM_ERROR_DEVICE_LOST);

  void* ptr = nullptr;
  CHECK(gpumem_stream_synchronize(stream) == GPUMEM_ERROR_DEVICE_LOST);
  CHECK(gpumem_malloc(&ptr, 256 * MiB, stream) == GPUMEM_ERROR_DEVICE_LOST);
  CHECK(gpumem_d2h(host.data(), blocks[0], host.size(), stream) == GPUMEM_ERROR_DEVICE_LOST);
  CHECK(gpumem_free_sync(blocks[0]) == GPUMEM_ERROR_DEVICE_LOST);
  CHECK(gpumem_trim(0, 0) == GPUMEM_ERROR_DEVICE_LOST);
  for (void* block : blocks) CHECK(gpumem_free_deferred(block) == GPUMEM_OK);
  CHECK(gpumem_stream_destroy(stream) == GPUMEM_OK);
}

TEST_CASE("gpumem starts afresh each time that its context is lost", "[process]") {
  // Fewer queues make a context much quicker to create.
  if (ran_in_own_process({"CUDA_DEVICE_MAX_CONNECTIONS=1"})) return;
  platform();
  std::vector<size_t> free_after_round;
  void* stale = nullptr;
  char* stale_pinned = nullptr;
  Stream stale_stream = nullptr;
  for (int round = 0; round < 20; ++round) {
    platform().in_doomed_context([&] {
      ok(gpumem_stream_destroy(stale_stream));
      ok(gpumem_stream_create(&stale_stream, nullptr));
      const Block fresh(64 * MiB, nullptr);
      CHECK(stats().reserved_bytes == 64 * MiB);
      if (stale) {
        CHECK_REFUSED(gpumem_memset_async(stale, 0, 64, nullptr), GPUMEM_ERROR_DEVICE_LOST,
                      "destroyed or reset");
        CHECK(stale_pinned[0] == 1);
        CHECK(gpumem_free(stale, nullptr) == GPUMEM_OK);
        CHECK(gpumem_free_deferred(stale_pinned) == GPUMEM_OK);
      }
      CHECK(stats().live_blocks == 1);
      CHECK(round_trip(40 * MiB, stale_stream));
      scribble(MiB, nullptr, GPUMEM_KIND_MANAGED);
      stale = allocate(64 * MiB, nullptr);
      stale_pinned = static_cast<char*>(allocate(MiB, nullptr, GPUMEM_KIND_PINNED));
      stale_pinned[0] = 1;
    });
    if (round % 6 != 1) continue;
    ok(gpumem_trim(0, 0));
    free_after_round.push_back(free_bytes());
  }
  for (const gpumem_kind_t kind : {GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED}) {
    CHECK(stats(kind).reserved_bytes == 0);
  }
  CHECK(stats().staging_bytes == 0);
  CAPTURE(free_after_round);
  // The driver's own figure rises and falls by 128 MiB. One leaked block a round would be 1 GiB.
  CHECK(free_after_round.back() + 192 * MiB >= free_after_round.front());
}
