// Every test plants a bug, or does what must not be taken for one.
#include "inspect/support.hpp"

using namespace test;

namespace {

bool ran_in_debug_mode() { return ran_in_own_process({"GPUMEM_DEBUG=on"}); }

}  // namespace

#define CHECK_FINDS(words) CHECK_REFUSED(gpumem_debug_check(), GPUMEM_ERROR_CORRUPTION, words)

CONTRACT_TEST("the check needs debug mode to be on from the start", "[debug]") {
  if (ran_in_own_process({"GPUMEM_DEBUG=off"})) return;
  CHECK_REFUSED(gpumem_debug_check(), GPUMEM_ERROR_INVALID_STATE, "GPUMEM_DEBUG=on");
  CHECK_REFUSED(gpumem_set_setting("debug", "1"), GPUMEM_ERROR_INVALID_STATE, "fixed at off");
}

CONTRACT_TEST("debug mode finds one byte on either side of a block", "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  char source[16];
  ok(gpumem_get_setting(source, sizeof source, "segment_source"));
  CHECK(source == std::string("cudamalloc"));
  const Labelled label("mesh");
  for (const gpumem_kind_t kind : {GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED}) {
    for (const size_t bytes : {size_t{100}, size_t{4096}, 2 * MiB}) {
      CAPTURE(kind, bytes);
      const Printed printed;
      const Block block(bytes, stream, kind);
      const std::string size = std::to_string(bytes);
      platform().write(block, 1, bytes, stream);
      ok(gpumem_debug_check());
      CHECK(printed.text().empty());

      platform().write(block + bytes, 1, 1, stream);
      CHECK_FINDS("overrun: 1 byte changed from offset " + size);
      CHECK(last_error_has("block of " + size + " bytes"));
      CHECK(printed.has("labelled \"mesh\"\n  allocated at\n    "));
      CHECK((printed.has("_tests+0x") || printed.has("_tests.exe+0x")));
      platform().write(block - 1, 1, 1, stream);
      CHECK_FINDS("underrun: 1 byte changed from offset -1");
      ok(gpumem_debug_check());
    }
  }
}

CONTRACT_TEST("debug mode finds a write after each kind of free", "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  const Printed printed;
  for (int way = 0; way < 3; ++way) {
    CAPTURE(way);
    void* const block = allocate(5 * MiB, stream);
    platform().wait(stream);
    CHECK(holds(block, 0xFF, 5 * MiB));
    ok(way == 0   ? gpumem_free(block, stream)
       : way == 1 ? gpumem_free_sync(block)
                  : gpumem_free_deferred(block));
    const Block next(5 * MiB, stream);
    CHECK(next != block);
    platform().wait(stream);
    CHECK(holds(block, 0xDD, 5 * MiB));
    CHECK_INVALID(gpumem_free(block, stream), "freed already");
    CHECK_INVALID(gpumem_memset_async(block, 0, 1, stream), "freed");
    platform().write(at(block, 4 * MiB + 7), 0, 3, stream);
    CHECK_FINDS("write after free: 3 bytes changed from offset 4194311");
  }
}

CONTRACT_TEST("a bad free whose status nobody sees is a finding", "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  const Printed printed;
  void* const block = allocate(100, stream);
  const auto check_bad_free = [](void* ptr) {
    CHECK(gpumem_free_deferred(ptr) == GPUMEM_ERROR_INVALID_ARGUMENT);
    CHECK_FINDS("bad free: ");
  };
  int foreign = 0;
  check_bad_free(&foreign);
  check_bad_free(at(block, 8));
  ok(gpumem_free_deferred(block));
  ok(gpumem_debug_check());
  check_bad_free(block);
  CHECK(printed.has("\n  freed at\n    "));
}

CONTRACT_TEST("running out of room in debug mode names debug mode", "[debug]") {
  if (ran_in_own_process({"GPUMEM_DEBUG=on", "GPUMEM_MEMORY_LIMIT=16MiB"})) return;
  void* none = nullptr;
  CHECK_REFUSED(gpumem_malloc(&none, 16 * MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "debug mode");
}

CONTRACT_TEST("a write queued behind a free on a busy stream is found", "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  const Printed printed;
  void* const block = allocate(100, stream);
  Witness witness(block, 100, stream);
  ok(gpumem_free(block, stream));
  platform().write(block, 0, 1, stream);
  CHECK(witness.found_it_intact());
  CHECK_FINDS("write after free: 1 byte");
}

CONTRACT_TEST("poison waits for the work of other streams", "[debug]") {
  if (ran_in_debug_mode()) return;
  const OwnStream other;
  void* const block = allocate(MiB, stream);
  platform().wait(stream);
  Witness witness(block, MiB, other);
  ok(gpumem_record_use(block, other));
  ok(gpumem_free(block, stream));
  scribble(MiB, stream);
  CHECK(witness.found_it_intact());
  ok(gpumem_debug_check());
}

CONTRACT_TEST("findings are printed at the free and on eviction without a check",
              "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  const Printed printed;
  ok(gpumem_set_setting("debug_quarantine", "1MiB"));
  void* const block = allocate(100, stream);
  platform().write(block, 0, 101, stream);
  ok(gpumem_free_sync(block));
  CHECK(printed.has("gpumem: overrun"));
  platform().write(block, 0, 1, stream);
  CHECK_FALSE(printed.has("write after free"));
  ok(gpumem_free_sync(allocate(MiB, stream)));
  CHECK(printed.has("gpumem: write after free"));
  CHECK_FINDS("the first of 2 findings: overrun");
}

CONTRACT_TEST("a block too large for the quarantine leaves the others in it", "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  const Printed printed;
  ok(gpumem_set_setting("debug_quarantine", "1MiB"));
  void* const block = allocate(100, stream);
  ok(gpumem_free_sync(block));
  ok(gpumem_free_sync(allocate(2 * MiB, stream)));
  platform().write(block, 0, 1, stream);
  CHECK_FINDS("write after free");
}

CONTRACT_TEST("the check finds a stray write among many blocks that wait for the device",
              "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  const Printed printed;
  std::vector<void*> blocks(300);
  for (void*& block : blocks) ok(gpumem_malloc_sync(&block, 100));
  platform().write(blocks[150], 0, 101, stream);
  for (void* block : blocks) ok(gpumem_free(block, stream));
  CHECK_FINDS("overrun: 1 byte");
}

CONTRACT_TEST("guards are invisible to the rest of the API", "[debug]") {
  if (ran_in_debug_mode()) return;
  gpumem_request_t aligned = request(1000, stream);
  aligned.alignment = 64 * KiB;
  void* block = allocate(aligned);
  const Bytes data = noise(1000);
  CHECK(info(at(block, 999)).block == block);
  CHECK(info(block).block_bytes == 1000);
  CHECK_INVALID(gpumem_h2d(at(block, 1), data.data(), 1000, stream), "a block of 1000 bytes");
  CHECK_INVALID(gpumem_h2d(static_cast<char*>(block) - 1, data.data(), 1, stream), "before a");
  CHECK_INVALID(gpumem_free(at(block, 256), stream), "256 bytes into a block");
  ok(gpumem_h2d(block, data.data(), 1000, stream));
  ok(gpumem_realloc(&block, 1001, stream));
  platform().wait(stream);
  CHECK(reinterpret_cast<uintptr_t>(block) % (64 * KiB) == 0);
  CHECK(read(block, 1000) == data);
  ok(gpumem_free(block, stream));
  ok(gpumem_free(allocate_growable(MiB, GiB, stream), stream));

  ok(gpumem_set_limit(0, 128 * MiB));
  for (int i = 0; i < 4; ++i) ok(gpumem_free(allocate(80 * MiB, stream), stream));
  ok(gpumem_debug_check());
}

CONTRACT_TEST("debug mode guards a block that a graph owns", "[debug][planted]") {
  if (ran_in_debug_mode()) return;
  const Printed printed;
  platform().begin_capture(stream);
  void* const block = allocate(100, stream);
  platform().write(block, 0, 101, stream);
  ok(gpumem_free(block, stream));
  const std::unique_ptr<Graph> graph = platform().end_capture(stream);
  REQUIRE(graph);
  ok(gpumem_debug_check());
  const Graph::Executable launch = graph->instantiate();
  launch(stream);
  CHECK_FINDS("overrun: 1 byte");
}

CONTRACT_TEST("threads that do nothing wrong get no findings", "[debug]") {
  if (ran_in_debug_mode()) return;
  ok(gpumem_set_setting("debug_quarantine", "1MiB"));
  const auto work = [] {
    const OwnStream own;
    for (size_t i = 1; i < 100; ++i) {
      void* const block = allocate(i * 37, own);
      platform().write(block, 1, i * 37, own);
      ok(i % 2 ? gpumem_free(block, own) : gpumem_free_deferred(block));
      if (i % 25 == 0) ok(gpumem_debug_check());
    }
  };
  std::future<void> threads[] = {on_thread(work), on_thread(work), on_thread(work)};
  for (auto& thread : threads) CHECK_NOTHROW(thread.get());
}
