// How much memory a graph holds, and that none of it is reused too early.
#include "support/helpers.hpp"

using namespace test;

namespace {

void free_somehow(void* ptr, bool is_deferred, Stream stream) {
  ok(is_deferred ? gpumem_free_deferred(ptr) : gpumem_free(ptr, stream));
}

// Temporaries on one stream, each of which is checked after the next has been written.
class Chain {
 public:
  Chain(size_t bytes, int first_byte, bool is_deferred, Stream stream)
      : bytes_(bytes), byte_(first_byte), is_deferred_(is_deferred), stream_(stream) {}

  void add_link() {
    void* const next = allocate(bytes_, stream_);
    platform().write(next, byte_ + 1, kEdge, stream_);
    end();
    last_ = next;
    ++byte_;
  }
  void end() {
    if (last_) platform().expect(last_, byte_, kEdge, signals_, stream_);
    free_somehow(std::exchange(last_, nullptr), is_deferred_, stream_);
  }
  bool was_right() const { return signals_->mismatches == 0; }

 private:
  static constexpr size_t kEdge = 256;

  const size_t bytes_;
  int byte_;
  const bool is_deferred_;
  Stream const stream_;
  void* last_ = nullptr;
  Signals* const signals_ = fresh_signals();
};

void run_twice(Graph& graph, Stream stream) {
  const Graph::Executable run = graph.instantiate();
  run(stream);
  run(stream);
  platform().wait(stream);
}

}  // namespace

CONTRACT_TEST("a captured chain of temporaries holds two of them", "[graph]") {
  const size_t bytes = GENERATE(as<size_t>{}, 4 * KiB, 64 * MiB);
  Chain chain(bytes, 0, GENERATE(false, true), stream);
  const auto graph = capture(stream, [&] {
    for (int link = 0; link < 100; ++link) chain.add_link();
    chain.end();
  });
  run_twice(*graph, stream);
  CHECK(chain.was_right());
  CHECK(reserved_after_trim() == std::max(2 * bytes, 2 * MiB));
  CHECK(stats().graph_bytes == 2 * bytes);
}

CONTRACT_TEST("temporaries that grow move their pages within a capture", "[graph]") {
  Signals* const signals = fresh_signals();
  std::vector<void*> kept;
  const auto graph = capture(stream, [&] {
    for (int step = 1; step <= 12; ++step) {
      const size_t bytes = static_cast<size_t>(step) * 8 * MiB;
      void* const scratch = allocate(bytes, stream);
      kept.push_back(allocate(2 * MiB, stream));
      platform().write(kept.back(), step, KiB, stream);
      for (char* edge : {at(scratch, 0), at(scratch, bytes - KiB)}) {
        platform().write(edge, 100 + step, KiB, stream);
        platform().expect(edge, 100 + step, KiB, signals, stream);
      }
      ok(gpumem_free(scratch, stream));
    }
  });
  run_twice(*graph, stream);
  CHECK(signals->mismatches == 0);
  CHECK(stats().peak_reserved_bytes <= (96 + 24) * MiB * 5 / 4 + 64 * MiB);
  for (size_t i = 0; i < kept.size(); ++i) {
    CHECK(holds(kept[i], static_cast<int>(i) + 1, KiB));
    ok(gpumem_free(kept[i], stream));
  }
}

CONTRACT_TEST("each branch reuses its own temporaries, across forks and joins", "[graph]") {
  const bool is_deferred = GENERATE(false, true);
  const OwnStream side;
  Chain chains[] = {{8 * MiB, 0, is_deferred, stream}, {8 * MiB, 100, is_deferred, side}};
  const auto graph = capture(stream, [&] {
    for (int fork = 0; fork < 10; ++fork) {
      platform().order_in_capture(side, stream);
      for (int link = 0; link < 10; ++link) chains[link % 2].add_link();
      for (Chain& chain : chains) chain.end();
      platform().order_in_capture(stream, side);
    }
  });
  run_twice(*graph, stream);
  for (const Chain& chain : chains) CHECK(chain.was_right());
  CHECK(reserved_after_trim() == 4 * (8 * MiB));
}

CONTRACT_TEST("a block that another branch has used serves neither", "[graph]") {
  const int how = GENERATE(0, 1, 2);
  const OwnStream side;
  const Block result(MiB, stream);
  const auto graph = capture(stream, [&] {
    void* const shared = allocate(MiB, stream);
    platform().order_in_capture(side, stream);
    if (how == 0) ok(gpumem_d2d_async(result, shared, MiB, side));
    if (how == 1) ok(gpumem_record_use(shared, side));
    ok(gpumem_free(shared, how == 2 ? side : stream));
    for (Stream branch : {Stream{stream}, Stream{side}}) CHECK(Block(MiB, branch) != shared);
    platform().order_in_capture(stream, side);
  });
  CHECK(stats().graph_bytes == 3 * MiB);
}

CONTRACT_TEST("a branch is not taken for the one that had its handle before", "[graph]") {
  const OwnStream fork;
  std::vector<Stream> handles;
  std::vector<void*> temporaries;
  capture(stream, [&] {
    platform().order_in_capture(fork, stream);
    for (int branch = 0; branch < 2; ++branch) {
      const OwnStream side;
      handles.push_back(side);
      platform().order_in_capture(side, fork);
      const Block scratch(MiB, side);
      temporaries.push_back(scratch);
      platform().write(scratch, branch, MiB, side);
      platform().order_in_capture(stream, side);
    }
  });
  if (handles[0] != handles[1]) SKIP("the driver did not reuse the handle");
  CHECK(temporaries[0] != temporaries[1]);
}

CONTRACT_TEST("with graph_reuse off, a captured block keeps its bytes between launches",
              "[graph]") {
  ok(gpumem_set_setting("graph_reuse", "off"));
  void* table = nullptr;
  const auto graph = capture(stream, [&] {
    platform().write(Block(MiB, stream), 1, MiB, stream);
    table = allocate(MiB, stream);
  });
  ok(gpumem_set_setting("graph_reuse", nullptr));
  platform().write(table, 2, MiB, stream);
  run_twice(*graph, stream);
  CHECK(holds(table, 2, MiB));
  ok(gpumem_free(table, stream));
}

CONTRACT_TEST("a graph for each frame runs in flat memory", "[graph]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  for (int frame = 0; frame < 40; ++frame) {
    run_twice(*capture(stream, [&] { platform().write(Block(8 * MiB, stream), 1, KiB, stream); }),
              stream);
    // The driver lets go of a graph on a thread of its own.
    REQUIRE(eventually([] { return stats().graph_bytes == 0; }));
  }
}

CONTRACT_TEST("a capture fits in the memory of its warm-up", "[graph]") {
  const bool is_deferred = GENERATE(false, true);
  ok(gpumem_set_limit(0, GiB));
  const auto step = [&] {
    void* const scratch = allocate(600 * MiB, stream);
    platform().write(scratch, 1, KiB, stream);
    free_somehow(scratch, is_deferred, stream);
  };
  for (int warm_up = 0; warm_up < 20; ++warm_up) {
    step();
    platform().wait(stream);
  }
  run_twice(*capture(stream, step), stream);
  CHECK(stats().peak_reserved_bytes == 600 * MiB);
}

CONTRACT_TEST("a block that outlives its graph is not reused under later work", "[graph][held]") {
  const bool is_freed_in_a_capture = GENERATE(false, true);
  void* ptr = nullptr;
  capture(stream, [&] { ptr = allocate(8 * MiB, stream); });
  ok(gpumem_realloc(&ptr, 7 * MiB, stream));
  const OwnStream other;
  Witness witness(ptr, 7 * MiB, stream);
  if (is_freed_in_a_capture) {
    capture(other, [&] {
      ok(gpumem_free(ptr, other));
      CHECK(Block(7 * MiB, other) != ptr);
    });
  } else {
    ok(gpumem_free_deferred(ptr));
  }
  REQUIRE(eventually([] { return stats().graph_bytes == 0; }));
  scribble(7 * MiB, other);
  CHECK(witness.found_it_intact());
}

CONTRACT_TEST("what graphs hold has a figure of its own, also in a refusal", "[graph]") {
  ok(gpumem_set_limit(0, 64 * MiB));
  void* const older = allocate(16 * MiB, stream);
  auto graph = capture(stream, [&] {
    ok(gpumem_free(older, stream));
    ok(gpumem_free(allocate(32 * MiB, stream), stream));
  });
  CHECK(stats().graph_bytes == 48 * MiB);
  CHECK(stats().pending_bytes == 48 * MiB);
  CHECK_REFUSED(try_allocate(32 * MiB, stream), GPUMEM_ERROR_OUT_OF_MEMORY,
                "48.0 MiB held by graphs");
  graph.reset();
  CHECK(eventually([] { return stats().graph_bytes == 0; }));
  ok(try_allocate(64 * MiB, stream));
}
