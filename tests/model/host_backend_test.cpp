// What only the host back end can show.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "api/runtime.hpp"
#include "model/failures.hpp"
#include "model/model_driver.hpp"
#include "support/helpers.hpp"

using namespace test;

#ifndef _WIN32
CONTRACT_TEST("touching device memory from the host faults", "[host]") {
  const Block block(64, stream);
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, [](int) { _exit(42); });
    *static_cast<volatile char*>(static_cast<char*>(block)) = 1;
    _exit(0);
  }
  CHECK(exit_code_of(child) == 42);
}
#endif

CONTRACT_TEST("a feature that the device lacks is refused by name", "[host]") {
  const OwnStream plain(ModelDriver::kPlainDevice);
  void* ptr = nullptr;
  gpumem_request_t wanted = request(64, plain, GPUMEM_KIND_MANAGED);
  CHECK_REFUSED(gpumem_malloc_ex(&ptr, &wanted), GPUMEM_ERROR_UNSUPPORTED, "no managed memory");
  wanted = request(64, plain, GPUMEM_KIND_DEVICE, GPUMEM_REQUEST_SHAREABLE);
  CHECK_REFUSED(gpumem_malloc_ex(&ptr, &wanted), GPUMEM_ERROR_UNSUPPORTED, "no shareable memory");
  wanted.flags = 0;
  wanted.max_bytes = MiB;
  CHECK_REFUSED(gpumem_malloc_ex(&ptr, &wanted), GPUMEM_ERROR_UNSUPPORTED, "no growable memory");
  const Block managed(64, stream, GPUMEM_KIND_MANAGED);
  CHECK_REFUSED(gpumem_prefetch_async(managed, 64, 0, plain), GPUMEM_ERROR_UNSUPPORTED, "prefetch");
  scribble(MiB, plain);
}

CONTRACT_TEST("a device that cannot pin memory still makes large copies and batches", "[host]") {
  const OwnStream plain(ModelDriver::kPlainDevice);
  const Bytes sent = noise(4 * MiB);
  Bytes received(sent.size());
  const Block block(sent.size(), plain);
  ok(gpumem_h2d(block, sent.data(), sent.size(), plain));
  const size_t pins = model().model_of(plain).pins;
  for (int i = 0; i < 200; ++i) ok(gpumem_h2d(block, sent.data(), 64 * KiB, plain));
  CHECK(model().model_of(plain).pins < pins + 10);
  ok(queue(cut(received.data(), block, sent.size()), GPUMEM_D2H, plain));
  CHECK((received == sent));
}

CONTRACT_TEST("a long copy leaves the driver as soon as staging memory is idle", "[host]") {
  const Bytes sent = noise(40 * MiB + 1);
  const Block block(sent.size(), stream);
  StagingHog hog;
  size_t unstaged = 0;
  auto& hook = model().model_of(stream).on_pageable_copy;
  hook = [&](size_t bytes) {
    if (std::exchange(unstaged, unstaged + bytes) == 0) hog.let_go();
  };
  CHECK(gpumem_h2d(block, sent.data(), sent.size(), stream) == GPUMEM_OK);
  hook = nullptr;
  CHECK(unstaged == 4 * MiB);
  CHECK((read(block, sent.size()) == sent));
}

CONTRACT_TEST("so does a long batch", "[host]") {
  const Bytes sent = noise(8 * MiB);
  const Block block(sent.size(), stream);
  StagingHog hog;
  size_t unstaged = 0;
  auto& hook = model().model_of(stream).on_pageable_copy;
  hook = [&](size_t /*bytes*/) {
    if (unstaged++ == 0) hog.let_go();
  };
  CHECK(queue(cut(block, sent.data(), sent.size(), 2048), GPUMEM_H2D, stream) == GPUMEM_OK);
  hook = nullptr;
  CHECK(unstaged == 64);
  platform().wait(stream);
  CHECK((read(block, sent.size()) == sent));
}

CONTRACT_TEST("a small download takes a kernel only while a large one runs", "[host]") {
  const OwnStream other;
  const Block small(KiB, stream);
  const Block pinned(KiB, stream, GPUMEM_KIND_PINNED);
  const Block large(256 * MiB, other);
  const Block sink(256 * MiB, other, GPUMEM_KIND_PINNED);
  const bool is_pinned = GENERATE(false, true);
  Bytes pageable(KiB);
  int byte = 0;
  const auto takes_a_kernel = [&] {
    const size_t before = model().model_of(stream).piece_kernels;
    unsigned char* const host =
        is_pinned ? reinterpret_cast<unsigned char*>(at(pinned, 0)) : pageable.data();
    platform().write(small, ++byte, KiB, stream);
    ok(gpumem_d2h(host, small, KiB, stream));
    CHECK(std::count(host, host + KiB, byte % 256) == KiB);
    return model().model_of(stream).piece_kernels > before;
  };
  CHECK_FALSE(takes_a_kernel());
  Gate gate(other);
  ok(gpumem_d2h_async(sink, large, 256 * MiB, other));
  CHECK_FALSE(takes_a_kernel());
  gate.open();
  CHECK(eventually(takes_a_kernel));
  platform().wait(other);
  CHECK_FALSE(takes_a_kernel());
}

CONTRACT_TEST("another stream's idle memory costs no more driver calls than a warm block",
              "[host]") {
  constexpr size_t kBlocks = 32;
  ok(gpumem_set_limit(0, 2 * MiB));
  const OwnStream lender;
  const Block pin(512 * KiB, lender);
  const Block first(KiB, stream);
  std::vector<void*> blocks(kBlocks);
  {
    // Each allocation asks once who the stream is.
    const Failing beyond(Failure::driver_call, kBlocks, true);
    for (void*& block : blocks) gpumem_malloc(&block, KiB, stream);
  }
  CHECK(std::count(blocks.begin(), blocks.end(), nullptr) == 0);
  for (void* block : blocks) ok(gpumem_free(block, stream));
}

CONTRACT_TEST("every kind of request has the warm path", "[host]") {
  const gpumem_kind_t kind = GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED);
  gpumem_request_t wanted = request(GENERATE(as<size_t>{}, KiB, 100 * KiB), stream, kind,
                                    GENERATE(as<uint64_t>{}, 0, GPUMEM_REQUEST_SYNC));
  wanted.on_device = GENERATE(0, GPUMEM_DEVICE(0));
  wanted.alignment = 512;
  void* const first = allocate(wanted);
  // The cold path takes this mutex, so an allocation that got there would never return.
  const std::lock_guard books(
      gm::runtime().directory.table().pool_at(gm::address_of(first))->books_mutex);
  const Failing beyond_identifying(Failure::driver_call, 1, true);
  ok(gpumem_free_deferred(allocate(wanted)));
  ok(gpumem_free_deferred(first));
}

CONTRACT_TEST("streams and graphs with nothing to give cost the cold path nothing", "[host]") {
  std::vector<void*> results;
  std::vector<std::unique_ptr<Graph>> graphs;
  for (int job = 0; job < 1000; ++job) {
    const OwnStream own;
    results.push_back(allocate(300 * KiB, own));
    ok(gpumem_free_deferred(allocate(KiB, own)));
    platform().begin_capture(own);
    ok(gpumem_free_deferred(allocate(KiB, own)));
    graphs.push_back(platform().end_capture(own));
  }
  const Block searched_everywhere(8 * MiB, stream);
  gm::Pool& pool = *gm::runtime().directory.table().pool_at(gm::address_of(results[0]));
  CHECK(pool.heaps.list.active_count() <= 2);
  for (void* ptr : results) ok(gpumem_free_deferred(ptr));
}

CONTRACT_TEST("a stream that does not exist, and a call from a callback, are refused", "[host]") {
  CHECK_INVALID(gpumem_stream_synchronize(reinterpret_cast<Stream>(0x12345600)), "not a stream");
  gpumem_status_t status = GPUMEM_OK;
  const auto wait_inside = [](void* out) {
    *static_cast<gpumem_status_t*>(out) = gpumem_stream_synchronize(nullptr);
  };
  ok(gpumem_stream_add_callback(nullptr, wait_inside, &status));
  ok(gpumem_stream_synchronize(nullptr));
  CHECK(status == GPUMEM_ERROR_INVALID_STATE);
}

// It is ThreadSanitizer that objects if the wait skips a stream that has gone.
CONTRACT_TEST("a device-wide wait follows the work of a stream that is long gone", "[host]") {
  const Block pinned(64, stream, GPUMEM_KIND_PINNED);
  platform().write(pinned, 7, 64, OwnStream());
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const bool is_forgotten = GENERATE(false, true);
  on_thread([&] {
    for (int i = 0; is_forgotten && i < 1000; ++i) OwnStream{};
  }).wait();
  platform().wait_for_all();
  CHECK(std::count(at(pinned, 0), at(pinned, 64), 7) == 64);
}

TEST_CASE("settings choose the back end and its devices", "[host]") {
  if (ran_in_own_process({"GPUMEM_BACKEND=Auto ", "GPUMEM_HOST_DEVICES=2",
                          "GPUMEM_HOST_DEVICE_MEMORY=1.5g", "CUDA_VISIBLE_DEVICES=-1"}))
    return;
  int count = -1;
  ok(gpumem_set_setting("backend", "cuda"));
  CHECK_REFUSED(gpumem_get_device_count(&count), GPUMEM_ERROR_NO_DEVICE, "GPUMEM_BACKEND=host");
  CHECK(count == 0);
  ok(gpumem_set_setting("backend", "auto"));
  CHECK(device_count() == 2);
  CHECK(device_bytes() == 1536 * MiB);
}

TEST_CASE("a misspelt variable stops the start and is named", "[host]") {
  if (ran_in_own_process({"GPUMEM_BAKEND=host"})) return;
  CHECK_INVALID(gpumem_init(0), "\"GPUMEM_BAKEND\" is not a setting");
}
