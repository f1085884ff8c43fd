// What gpumem does, and says, on each kind of machine in profiles.cpp.
#include <cstring>
#include <gpumem/gpumem.hpp>

#include "support/helpers.hpp"

using namespace test;

namespace {

bool ran_on(const std::string& profile, std::vector<std::string> environment = {}) {
  environment.push_back("GPUMEM_TEST_PROFILE=" + profile);
  return ran_in_own_process(environment);
}

bool does_without(const char* words) { return std::strstr(properties().fallbacks, words); }

// A fill, batches of each route, and a staged copy, from a thread that has no context.
void check_work_on(Stream stream) {
  constexpr size_t kBytes = 3 * MiB;
  const Bytes sent = noise(kBytes);
  Bytes in_place(kBytes);
  Bytes received(kBytes);
  const Block device(kBytes, stream);
  const Block pinned(kBytes, stream, GPUMEM_KIND_PINNED);
  ok(gpumem_pin(in_place.data(), kBytes));
  on_thread([&] {
    ok(queue(cut(device, sent.data(), kBytes, 40), GPUMEM_H2D, stream));
    ok(queue(cut(pinned, device, kBytes, 40), GPUMEM_D2H, stream));
    ok(gpumem_memset_async(device, 0, kBytes, stream));
    ok(queue(cut(device, pinned, kBytes, 2), GPUMEM_H2D, stream));
    ok(queue(cut(in_place.data(), device, kBytes, 40), GPUMEM_D2H, stream));
    ok(gpumem_fill_async(&in_place[3], sent.data(), 16, 4096, stream));
    ok(queue(cut(device, in_place.data(), kBytes, 2), GPUMEM_H2D, stream));
    ok(gpumem_d2h(received.data(), device, kBytes, stream));
  }).get();
  ok(gpumem_unpin(in_place.data()));
  Bytes expected = sent;
  for (size_t i = 0; i < 4096; ++i) expected[3 + i] = sent[i % 16];
  CHECK((received == expected));
  CHECK(info(pinned).device_ptr == static_cast<char*>(pinned));
}

}  // namespace

TEST_CASE("every machine works and says what it does without", "[profile]") {
  const std::pair<const char*, const char*> machines[] = {
      {"driver_580", ""},
      {"driver_560", "without the driver's batch: "},
      {"driver_525", "without machine code: "},
      {"no_kernels", "CUDA_ERROR_JIT_COMPILER_NOT_FOUND"},
      {"wsl", "without GPUDirect RDMA: "},
      {"jetson", "without pinning in place: "},
      {"no_virtual_memory", "fixed chunks; the device has none"},
      {"refused_virtual_memory", "fixed chunks; reserving addresses failed"},
      {"large_pages", "pages of 4.0 MiB"}};
  const char* const chosen = std::getenv("GPUMEM_TEST_PROFILE");
  for (const auto& [name, words] : machines) {
    CAPTURE(name);
    if (ran_on(name) || chosen != std::string(name)) continue;
    check_work_on(OwnStream());
    INFO(properties().fallbacks);
    CHECK((*words ? does_without(words) : !does_without("without")));
    const bool is_mapped = !does_without("virtual memory");
    CHECK(bool(properties().features & GPUMEM_FEATURE_GROWABLE) == is_mapped);
    gpumem_region_t region = nullptr;
    CHECK(gpumem_region_create(&region, nullptr) ==
          (is_mapped ? GPUMEM_OK : GPUMEM_ERROR_UNSUPPORTED));
  }
}

TEST_CASE("under WSL a full device is out of memory and gives up its cache", "[profile]") {
  if (ran_on("wsl")) return;
  const OwnStream stream;
  ok(gpumem_set_setting("cache_limit", "none"));
  const size_t most = free_bytes() / 4 * 3;
  {
    const Block first(most, stream);
    CHECK_REFUSED(try_allocate(most, stream), GPUMEM_ERROR_OUT_OF_MEMORY, "no room");
  }
  // A growable block is not cut from the cache, which must go back to the driver first.
  CHECK_NOTHROW(ok(gpumem_free(allocate_growable(most, most, stream), stream)));
  CHECK_FALSE(properties().features & GPUMEM_FEATURE_CONCURRENT_MANAGED);
}

TEST_CASE("where all kinds share one memory each gets the others' caches", "[profile]") {
  if (ran_on("jetson")) return;
  const OwnStream stream;
  CHECK(properties().features & GPUMEM_FEATURE_INTEGRATED);
  ok(gpumem_init(0));
  const auto rest = platform().allocate(GPUMEM_KIND_DEVICE, free_bytes() - 256 * MiB);
  REQUIRE(rest);
  for (const gpumem_kind_t kind : {GPUMEM_KIND_PINNED, GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED}) {
    ok(gpumem_free(allocate(160 * MiB, stream, kind), stream));
    CHECK(stats(kind).cached_bytes >= 160 * MiB);
  }
}

TEST_CASE("an integrated device has a smaller cache unless one is chosen", "[profile]") {
  if (ran_on("jetson")) return;
  const OwnStream stream;
  const auto cached_after_use = [&] {
    ok(gpumem_free(allocate(device_bytes() / 8, stream), stream));
    ok(gpumem_device_synchronize(0));
    return stats().cached_bytes;
  };
  CHECK(cached_after_use() <= device_bytes() / 32);
  ok(gpumem_set_setting("cache_limit", "25%"));
  CHECK(cached_after_use() >= device_bytes() / 8);
}

TEST_CASE("segment_source auto takes chunks only among several GPUs", "[profile]") {
  if (ran_on(GENERATE("driver_580", "two_strangers"), {"GPUMEM_SEGMENT_SOURCE=auto"})) return;
  const OwnStream stream;
  ok(gpumem_set_setting("cache_limit", "0"));
  ok(gpumem_free(allocate(64 * MiB, stream), stream));
  // Pages go back at once, but a chunk only in a call that may wait for the device.
  ok(gpumem_stream_synchronize(stream));
  free_bytes();
  CHECK((stats().reserved_bytes > 0) == (device_count() > 1));
}

TEST_CASE("a C++ call on another device leaves a thread without a context", "[profile]") {
  if (ran_on("two_peers")) return;
  const int last = device_count() - 1;
  ok(gpumem_push_device(last));
  const gpumem::buffer<int> far{1, 2, 3};
  ok(gpumem_pop_device());
  CHECK_REFUSED(gpumem_pop_device(), GPUMEM_ERROR_INVALID_STATE, "pushed no device");
  CHECK(on_thread([&] { return far.to_vector(); }).get() == std::vector{1, 2, 3});
  if (last == 0) return;
  // gpumem takes a little memory in each context that it has used.
  CHECK(platform().allocate(GPUMEM_KIND_DEVICE, properties().total_bytes));
}
