// Which stream an owner's calls run on, and when its block may be reused.
#include <catch2/generators/catch_generators.hpp>
#include <memory>
#include <optional>

#include "support.hpp"

TEST_CASE("a call without a stream runs after the work on the owner's") {
  const gpumem::stream owned;
  const raw_stream raw;
  const gpumem::stream_view ways[] = {owned, raw.get(), nullptr, GPUMEM_STREAM_PER_THREAD};
  const gpumem::stream_view own = ways[GENERATE(0, 1, 2, 3)];
  gpumem::buffer<int> numbers(counting(64), own);
  const gate closed(own, gate::briefly);
  launch_write(numbers.data(), numbers.size(), own);

  SECTION("a download") { CHECK(numbers.to_vector() == ints(64, -1)); }
  SECTION("of a slice") { CHECK(numbers.slice(8, 2).to_vector() == ints(2, -1)); }
  SECTION("a clone") { CHECK(numbers.clone().to_vector() == ints(64, -1)); }
  SECTION("a resize") {
    numbers.resize(1 << 20);
    CHECK(numbers.slice(0, 64).to_vector() == ints(64, -1));
  }
}

TEST_CASE("a resize on a second stream keeps what the first has yet to write") {
  const gpumem::stream own;
  const gpumem::stream other;
  gpumem::buffer<int> numbers(counting(64), own);
  const gate closed(own, gate::briefly);
  launch_write(numbers.data(), numbers.size(), own);
  numbers.resize(1 << 20, other);
  CHECK(numbers.slice(0, 64).to_vector() == ints(64, -1));
}

TEST_CASE("a resize on a second stream keeps what a destroyed one has yet to write") {
  std::optional<gpumem::stream> wrapped(std::in_place);
  std::optional<raw_stream> bare(std::in_place);
  const gpumem::stream_view own =
      GENERATE(true, false) ? gpumem::stream_view(*wrapped) : gpumem::stream_view(bare->get());
  const gpumem::stream other;
  gpumem::buffer<int> numbers(counting(64), own);
  const gate closed(own, gate::briefly);
  launch_write(numbers.data(), numbers.size(), own);
  bare.reset();
  wrapped.reset();
  // These may get the handles that have just been given up.
  const gpumem::stream later[2];
  const gpumem::stream_view ways[] = {other, later[0], later[1]};
  numbers.resize(1 << 20, ways[GENERATE(0, 1, 2)]);
  CHECK(numbers.slice(0, 64).to_vector() == ints(64, -1));
}

TEST_CASE("a resize keeps what another thread's own stream has yet to write") {
  gpumem::buffer<int> numbers(counting(64), GPUMEM_STREAM_PER_THREAD);
  const gate closed(GPUMEM_STREAM_PER_THREAD, gate::briefly);
  launch_write(numbers.data(), numbers.size(), GPUMEM_STREAM_PER_THREAD);
  std::thread([&] { numbers.resize(1 << 20, GPUMEM_STREAM_PER_THREAD); }).join();
  CHECK(numbers.slice(0, 64).to_vector() == ints(64, -1));
}

TEST_CASE("a vector's growth keeps what was appended on another stream") {
  const gpumem::stream other;
  gpumem::vector<int> list;
  list.reserve(4);
  const gate closed(other, gate::briefly);
  list.append(counting(4, 71), other);
  list.push_back(75);
  CHECK(list.to_vector() == counting(5, 71));
}

TEST_CASE("a host buffer is made from pinned memory after the stream has written that") {
  const gpumem::stream own;
  gpumem::pinned_buffer<int> source(counting(4));
  const gate closed(own, gate::briefly);
  launch_write(source.data(), source.size(), own);
  SECTION("pinned") { CHECK(gpumem::pinned_buffer<int>(source, own)[3] == -1); }
  SECTION("managed") { CHECK(gpumem::managed_buffer<int>(source, own)[3] == -1); }
}

TEST_CASE("an owner on a gpumem::stream waits for no other stream") {
  gpumem::stream own;
  const gpumem::stream other;
  gpumem::buffer<int> numbers(counting(64), own);
  const gpumem::stream moved = std::move(own);
  const gate closed(other);
  CHECK(numbers.to_vector() == counting(64));
  CHECK(closed.holding());
}

TEST_CASE("an owner outlives its stream, with work still queued") {
  gpumem::buffer<int> numbers;
  std::optional<gate> closed;
  const auto start_on = [&](gpumem::stream_view own) {
    numbers = gpumem::buffer<int>(counting(64), own);
    closed.emplace(own, gate::briefly);
    launch_write(numbers.data(), numbers.size(), own);
  };
  SECTION("a gpumem::stream") { start_on(gpumem::stream()); }
  SECTION("the application's") { start_on(raw_stream().get()); }
  CHECK(numbers.to_vector() == ints(64, -1));
}

TEST_CASE("an owner tells its stream from those made later, however many there are") {
  gpumem::buffer<int> orphan(counting(4), gpumem::stream());
  std::vector<gpumem::stream> later(600);
  const auto waits = [] { return gpumem::stats().device_waits; };
  const gpumem::buffer<int> last(counting(4), later.back());
  const auto before = waits();
  CHECK(last.to_vector() == counting(4));
  CHECK(waits() == before);
  CHECK(orphan.to_vector() == counting(4));
  CHECK(waits() == before + 1);
}

TEST_CASE("a stream may be destroyed while another thread reads its owner") {
  for (int round = 0; round < 50; ++round) {
    std::optional<gpumem::stream> own(std::in_place);
    const gpumem::buffer<int> numbers(counting(4, round), *own);
    std::thread destroyer([&] { own.reset(); });
    for (int read = 0; read < 4; ++read) CHECK(numbers.to_vector() == counting(4, round));
    destroyer.join();
  }
}

TEST_CASE("an owner made on one thread's default stream is read on another thread") {
  gpumem::buffer<int> numbers(counting(64), GPUMEM_STREAM_PER_THREAD);
  const gate closed(GPUMEM_STREAM_PER_THREAD, gate::briefly);
  launch_write(numbers.data(), numbers.size(), GPUMEM_STREAM_PER_THREAD);
  ints seen;
  std::thread([&] { seen = numbers.to_vector(); }).join();
  CHECK(seen == ints(64, -1));
}

TEST_CASE("an owner follows the default stream of a thread that has ended, with no device wait") {
  gpumem::buffer<int> numbers(counting(64), GPUMEM_STREAM_PER_THREAD);
  gpumem::pinned_buffer<int> pinned(counting(64), GPUMEM_STREAM_PER_THREAD);
  std::optional<gate> closed;
  std::thread([&] {
    closed.emplace(GPUMEM_STREAM_PER_THREAD, gate::briefly);
    launch_write(numbers.data(), numbers.size(), GPUMEM_STREAM_PER_THREAD);
    gpumem::check(gpumem_d2h_async(pinned.data(), numbers.data(), 256, GPUMEM_STREAM_PER_THREAD));
  }).join();
  const auto waits = gpumem::stats().device_waits;
  SECTION("device") { CHECK(numbers.to_vector() == ints(64, -1)); }
  SECTION("pinned") { CHECK(pinned.to_vector() == ints(64, -1)); }
  CHECK(gpumem::stats().device_waits == waits);
}

TEST_CASE("destructors do not wait, and the block is not reused early") {
  const gpumem::stream busy;
  const gpumem::stream other;
  gpumem::buffer<int> numbers;
  SECTION("made with the stream") { numbers = gpumem::buffer<int>(64, busy); }
  SECTION("made without") { numbers = gpumem::buffer<int>(64); }
  SECTION("made without, then resized on a stream") {
    numbers = gpumem::buffer<int>(1);
    numbers.resize(64, other);
  }
  SECTION("made with the stream, then replaced on another") {
    numbers = gpumem::buffer<int>(1, busy);
    numbers.resize_and_discard(64, other);
  }

  // An empty gate stands for a kernel, whose use of the block gpumem cannot see.
  const gate closed(busy);
  const int* const address = numbers.data();
  numbers = {};
  CHECK(gpumem::buffer<int>(64, other).data() != address);
  CHECK(gpumem::buffer<int>(64).data() != address);
  CHECK(closed.holding());
}

TEST_CASE("a recorded use keeps a block from its own stream") {
  const gpumem::stream own;
  const gpumem::stream busy;
  auto numbers = gpumem::make_unique_array<int>(64, own);
  const int* const address = numbers.get();
  const gate closed(busy);
  gpumem::record_use(address, busy);
  numbers.reset();
  CHECK(gpumem::buffer<int>(64, own).data() != address);
}

TEST_CASE("an owner may be destroyed in a stream callback, after its own stream") {
  const auto before = live_blocks();
  auto numbers = std::make_unique<gpumem::buffer<int>>(64, gpumem::stream());
  const gpumem::stream other;
  const auto destroy = [](void* owner) { static_cast<decltype(numbers)*>(owner)->reset(); };
  gpumem::check(gpumem_stream_add_callback(other, destroy, &numbers));
  other.synchronize();
  CHECK(live_blocks() == before);
}

TEST_CASE("async calls on pinned memory are queued, and the others complete") {
  const gpumem::stream own;
  gpumem::buffer<int> numbers(4, own);
  const gpumem::pinned_buffer<int> input(counting(4));
  gpumem::pinned_buffer<int> output(ints(4));
  numbers.fill(1);

  gate closed(own);
  numbers.upload_async(input);
  numbers.slice(0, 1).fill_async(7);
  numbers.download_async(output);
  CHECK(closed.holding());
  CHECK(output[0] == 0);
  closed.open();
  own.synchronize();
  CHECK(output.to_vector() == ints{7, 1, 2, 3});

  const gate again(own, gate::briefly);
  launch_write(numbers.data(), numbers.size(), own);
  numbers.download(output);
  CHECK(output[0] == -1);
}

TEST_CASE("an async call completes if there is no stream to queue it on") {
  gpumem::buffer<int> numbers(counting(4));
  gpumem::pinned_buffer<int> output(ints(4));
  const gate closed(nullptr, gate::briefly);
  numbers.download_async(output);
  CHECK(output[3] == 3);
}

TEST_CASE("a value in pinned memory may change as soon as the call returns") {
  const gpumem::stream own;
  gpumem::pinned_buffer<int> value{5};
  gpumem::vector<int> list(own);
  list.reserve(1);
  const gate closed(own, gate::briefly);
  const auto object = gpumem::make_unique_value(value[0], own);
  list.push_back(value[0]);
  value[0] = 6;
  CHECK(gpumem::download_value(object.get(), own) == 5);
  CHECK(list.to_vector() == ints{5});
}

TEST_CASE("an event orders one stream after another, and keeps the time") {
  const gpumem::stream first;
  const gpumem::stream second(gpumem::stream_options{0, -1});
  gpumem::event start;
  gpumem::event end;
  CHECK(end.done());

  start.record(first);
  start.synchronize();
  gate closed(first);
  end.record(first);
  second.wait(end);
  std::this_thread::sleep_for(gate::briefly);
  CHECK_FALSE(end.done());
  CHECK_FALSE(first.done());
  closed.open();
  second.synchronize();
  CHECK(end.done());
  CHECK(gpumem::elapsed_ms(start, end) >= 40);

  gpumem::event untimed(gpumem::timing::off);
  untimed.record(first);
  CHECK_THROWS_AS(gpumem::elapsed_ms(start, untimed), gpumem::error);
}

TEST_CASE("moving a stream keeps its handle and destroys the one it replaces") {
  gpumem::stream first;
  gpumem_stream_t handle = first;
  gpumem::stream second;
  gpumem_stream_t replaced = second;
  second = std::move(first);
  CHECK(second.get() == handle);
  CHECK(second.done());
  CHECK(gpumem_stream_destroy(replaced) == GPUMEM_ERROR_INVALID_ARGUMENT);  // It is gone already.
  CHECK_FALSE(first.given());  // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
}

TEST_CASE("owners stay on their device, whichever is current") {
  if (gpumem::device_count() < 2) SKIP("needs two devices");
  gpumem::buffer<int> numbers;
  std::optional<gate> closed;
  {
    const gpumem::device_guard on_second(1);
    CHECK(gpumem::current_device() == 1);
    numbers = gpumem::buffer<int>(counting(64), nullptr);
    closed.emplace(nullptr, gate::briefly);
    launch_write(numbers.data(), numbers.size(), nullptr);
  }
  CHECK(numbers.to_vector() == ints(64, -1));
  numbers.resize_and_discard(1000);
  CHECK(info_of(numbers.data()).device == 1);
  numbers.resize_and_discard(2000, nullptr);
  CHECK(info_of(numbers.data()).device == 1);
  numbers.resize(3000, GPUMEM_STREAM_PER_THREAD);
  CHECK(info_of(numbers.data()).device == 1);
  CHECK_REFUSED(numbers.resize(4000, gpumem::stream()), "the stream is on device 0");
  CHECK(info_of(numbers.clone().data()).device == 1);
  CHECK(info_of(gpumem::buffer<int>(1, gpumem::stream({1, 0})).data()).device == 1);
  CHECK(gpumem::current_device() == 0);
}

// For per_thread_test.cpp.
gpumem_stream_t null_stream_in_another_file() { return gpumem::stream_view(GPUMEM_STREAM_DEFAULT); }
