// For every N, the Nth driver call, allocation or thread creation fails: once, and then for good.
#include <gpumem/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <optional>

#include "model/failures.hpp"
#include "model/model_driver.hpp"
#include "support/own_region.hpp"

using namespace test;

namespace {

constexpr gpumem_kind_t kKinds[] = {GPUMEM_KIND_DEVICE, GPUMEM_KIND_PINNED, GPUMEM_KIND_MANAGED};
constexpr size_t kKept = 600 * KiB;

// What the calls work on. It is set up and checked with nothing failing.
struct Scene {
  Scene() {
    ok(gpumem_event_create(&event, 0));
    for (void* block : {kept, growable}) platform().write(block, 1, kKept, stream);
    platform().wait(stream);
  }

  OwnStream stream;
  OwnStream other;
  void* kept = allocate(kKept, stream);
  void* growable = allocate_growable(kKept, GiB, stream);
  void* scratch = allocate(2 * MiB, stream);
  void* managed = allocate(64, stream, GPUMEM_KIND_MANAGED);
  void* fresh = nullptr;
  static inline Bytes host = Bytes(2 * MiB, 1);
  gpumem_event_t event = nullptr;
  gpumem_event_t fresh_event = nullptr;
  Stream fresh_stream = nullptr;
};

using Call = std::function<gpumem_status_t(Scene&)>;

auto allocation(size_t bytes, gpumem_kind_t kind, uint64_t flags, size_t max_bytes = 0) {
  return [=](Scene& s) {
    gpumem_request_t wanted = request(bytes, s.other, kind, flags);
    wanted.max_bytes = max_bytes;
    return gpumem_malloc_ex(&s.fresh, &wanted);
  };
}

template <class Free>
Call freeing(Free free) {
  return [=](Scene& s) {
    const gpumem_status_t status = free(s);
    if (status == GPUMEM_OK) s.scratch = nullptr;
    return status;
  };
}

Call batch(gpumem_direction_t direction) {
  return [=](Scene& s) {
    gpumem_copy_t copies[4];
    for (size_t i = 0; i < 4; ++i) {
      void* const dst = direction == GPUMEM_D2H ? s.host.data() : s.scratch;
      void* const src = direction == GPUMEM_H2D ? s.host.data() : s.kept;
      copies[i] = {at(dst, i * kKept / 4), src, kKept / 4};
    }
    return gpumem_copy_batch_async(copies, 4, direction, s.other);
  };
}

template <class Second>
gpumem_status_t either(gpumem_status_t first, Second second) {
  return first != GPUMEM_OK ? first : second();
}

// Both calls, unless the first fails.
#define BOTH(first, second) either((first), [&] { return (second); })
#define CALL(expression)                                \
  {                                                     \
#expression, [](Scene & s) { return (expression); } \
  }

int give_up(size_t /*bytes*/, gpumem_kind_t /*kind*/, int /*device*/, void* /*data*/) { return 0; }

gpumem_status_t in_capture(Scene& s) {
  {
    const Unfailing own_work;
    platform().begin_capture(s.other);
  }
  const gpumem_status_t status = BOTH(gpumem_malloc(&s.fresh, MiB, s.other),
                                      gpumem_d2d_async(s.fresh, s.kept, kKept, s.other));
  const Unfailing own_work;
  CHECK(platform().end_capture(s.other));
  return status;
}

gpumem_status_t share(Scene& s) {
  int fd = -1;
  void* imported = nullptr;
  const gpumem_status_t status =
      BOTH(allocation(64, GPUMEM_KIND_DEVICE, GPUMEM_REQUEST_SHAREABLE)(s),
           BOTH(gpumem_export(&fd, s.fresh), gpumem_import(&imported, fd, 64, 0)));
  if (fd >= 0) close(fd);
  return BOTH(gpumem_free_deferred(imported), status);
}

gpumem_status_t pin_and_unpin(Scene& s) {
  if (const gpumem_status_t status = gpumem_pin(s.host.data(), MiB)) return status;
  const gpumem_status_t status = gpumem_unpin(s.host.data());
  const Unfailing own_work;
  if (status != GPUMEM_OK) ok(gpumem_unpin(s.host.data()));
  return status;
}

gpumem_status_t under_limit(Scene& s) {
  const gpumem_status_t status =
      BOTH(BOTH(gpumem_set_limit(0, 48 * MiB), gpumem_add_oom_callback(give_up, nullptr)),
           BOTH(allocation(34 * MiB, GPUMEM_KIND_DEVICE, GPUMEM_REQUEST_SYNC)(s),
                BOTH(gpumem_free_deferred(s.fresh), gpumem_malloc(&s.fresh, 36 * MiB, s.stream))));
  const Unfailing own_work;
  gpumem_remove_oom_callback(give_up, nullptr);
  ok(gpumem_set_limit(0, 0));
  return status;
}

// The request fits only in the pages of two holes, which the stream may still be using.
gpumem_status_t move_pages(Scene& s) {
  void* blocks[3];
  {
    const Unfailing own_work;
    for (void*& block : blocks) block = allocate(4 * MiB, s.stream);
    platform().dawdle(2000, s.stream);
    for (void* block : {blocks[0], blocks[2]}) ok(gpumem_free_deferred(block));
    ok(gpumem_set_limit(0, stats().reserved_bytes));
  }
  const gpumem_status_t status = gpumem_malloc(&s.fresh, 8 * MiB, s.stream);
  const Unfailing own_work;
  ok(gpumem_free_deferred(blocks[1]));
  ok(gpumem_set_limit(0, 0));
  return status;
}

enum class RegionCall { allocate, evict, acquire, prefetch, displace, release, copy, destroy };

// Whatever fails, the region keeps its bytes, in two pages of which only one can be pinned.
gpumem_status_t on_a_region(RegionCall call, Scene& s) {
  std::optional<Unfailing> own_work(std::in_place);
  ok(gpumem_set_setting("pinned_limit", "2MiB"));
  OwnRegion region;
  void* const blocks[] = {region.fill(2 * MiB, 1, s.stream, KiB),
                          region.fill(MiB, 2, s.stream, KiB)};
  const bool starts_acquired =
      call == RegionCall::allocate || call == RegionCall::release || call == RegionCall::copy;
  if (starts_acquired) region.acquire(s.stream);
  if (call == RegionCall::acquire || call == RegionCall::prefetch) region.evict();
  if (call == RegionCall::displace) ok(gpumem_set_limit(0, stats().reserved_bytes));
  const gpumem_request_t wanted = region.request(3 * MiB, s.other);
  void* added = nullptr;

  own_work.reset();
  const gpumem_status_t status = [&] {
    switch (call) {
      case RegionCall::allocate:
        return BOTH(gpumem_malloc_ex(&added, &wanted), gpumem_realloc(&added, 5 * MiB, s.other));
      case RegionCall::evict:
        return gpumem_region_evict(region);
      case RegionCall::acquire:
        return gpumem_region_acquire(region, s.other);
      case RegionCall::prefetch:
        return gpumem_region_prefetch(region);
      case RegionCall::displace:
        return gpumem_malloc(&s.fresh, 4 * MiB, s.other);
      case RegionCall::release:
        return gpumem_region_release(region, s.other);
      case RegionCall::copy:
        return gpumem_d2d_async(s.scratch, blocks[0], KiB, s.other);
      case RegionCall::destroy:
        break;
    }
    return region.destroy();
  }();
  own_work.emplace();

  ok(gpumem_set_limit(0, 0));
  ok(gpumem_set_setting("pinned_limit", nullptr));
  if (call == RegionCall::destroy && status == GPUMEM_OK) return status;
  const bool has_flipped =
      status == GPUMEM_OK && (call == RegionCall::acquire || call == RegionCall::release);
  REQUIRE(region.info().acquires == (starts_acquired != has_flipped));
  if (region.info().acquires > 0) region.release(s.other);
  REQUIRE(region.holds(blocks[0], 1, KiB, s.stream));
  REQUIRE(region.holds(blocks[1], 2, KiB, s.stream));
  return status;
}

gpumem_status_t through_a_file(Scene& s) {
  static const int fd = memfd_create("sweep", 0);
  return BOTH(gpumem_write_file(fd, 1, s.kept, kKept, s.other),
              gpumem_read_file(s.scratch, fd, 1, kKept, s.other));
}

gpumem_status_t create_a_region(Scene& /*scene*/) {
  const gpumem_region_options_t options{sizeof options, 0, 0, nullptr, 0};
  gpumem_region_t region = nullptr;
  const gpumem_status_t status = gpumem_region_create(&region, &options);
  const Unfailing own_work;
  ok(gpumem_region_destroy(region));
  return status;
}

gpumem_status_t ask_everything(Scene& s) {
  gpumem_stats_t figures{};
  gpumem_pointer_info_t facts{};
  gpumem_device_properties_t properties{};
  figures.struct_size = sizeof figures;
  facts.struct_size = sizeof facts;
  properties.struct_size = sizeof properties;
  size_t free = 0;
  char value[32];
  return BOTH(
      BOTH(BOTH(gpumem_get_stats(&figures, 0, 0), gpumem_get_pointer_info(&facts, at(s.kept, 999))),
           BOTH(gpumem_get_device_properties(&properties, 0), gpumem_mem_get_info(&free, nullptr))),
      BOTH(BOTH(gpumem_set_setting("pinned_cache_limit", "2 GiB"),
                gpumem_get_setting(value, 32, "pinned_cache_limit")),
           BOTH(gpumem_set_device(0), gpumem_enable_peer_access(0, 1))));
}

gpumem_status_t use_events(Scene& s) {
  int done = 0;
  float ms = 0;
  return BOTH(
      BOTH(BOTH(gpumem_event_record(s.event, s.stream), gpumem_stream_wait_event(s.other, s.event)),
           BOTH(gpumem_event_query(&done, s.event), gpumem_event_synchronize(s.event))),
      BOTH(
          BOTH(gpumem_event_elapsed_ms(&ms, s.event, s.event), gpumem_stream_query(&done, s.other)),
          BOTH(gpumem_stream_add_callback(
                   s.other, [](void*) {}, nullptr),
               gpumem_stream_detach(s.other))));
}

gpumem_status_t copy_box(Scene& s) {
  const gpumem_pitched_copy_t box{sizeof box, s.scratch, 1024, 0,   s.host.data(),
                                  0,          0,         1000, 300, 3};
  return gpumem_copy_pitched_async(&box, GPUMEM_H2D, s.other);
}

std::vector<std::pair<const char*, Call>> all_calls() {
  return {
      CALL(gpumem_malloc(&s.fresh, 3 * MiB, s.other)),
      CALL(gpumem_malloc(&s.fresh, 100, s.other)),
      CALL(gpumem_malloc_sync(&s.fresh, 40 * MiB)),
      CALL(gpumem_malloc_and_upload(&s.fresh, s.host.data(), MiB, s.other)),
      {"pinned", allocation(16 * MiB, GPUMEM_KIND_PINNED, 0)},
      {"managed", allocation(3 * MiB, GPUMEM_KIND_MANAGED, 0)},
      {"growable", allocation(70 * MiB, GPUMEM_KIND_DEVICE, 0, GiB)},
      CALL(gpumem_realloc(&s.kept, 5 * MiB, s.other)),
      CALL(BOTH(gpumem_realloc(&s.kept, MiB, s.stream), gpumem_realloc(&s.kept, kKept, s.stream))),
      CALL(BOTH(gpumem_realloc(&s.growable, 140 * MiB, s.other),
                gpumem_realloc(&s.growable, kKept, s.other))),
      {"free", freeing([](Scene& s) { return gpumem_free(s.scratch, s.stream); })},
      {"free elsewhere", freeing([](Scene& s) { return gpumem_free(s.scratch, s.other); })},
      {"free_sync", freeing([](Scene& s) { return gpumem_free_sync(s.scratch); })},
      {"free_deferred", freeing([](Scene& s) { return gpumem_free_deferred(s.scratch); })},
      CALL(gpumem_record_use(at(s.kept, 300), s.other)),
      CALL(gpumem_record_stream(s.kept, s.other)),
      CALL(BOTH(gpumem_stream_synchronize(s.other), gpumem_device_synchronize(0))),
      CALL(gpumem_h2d(s.scratch, s.host.data(), 2 * MiB, s.other)),
      CALL(gpumem_h2d_async(s.scratch, s.host.data(), 100, s.other)),
      CALL(gpumem_d2h_async(s.host.data(), s.scratch, 2 * MiB, s.other)),
      CALL(gpumem_d2d_async(s.scratch, s.kept, kKept, s.other)),
      CALL(gpumem_fill_async(s.scratch, s.host.data(), 16, MiB, s.other)),
      CALL(BOTH(gpumem_prefetch_async(s.managed, 64, 0, s.other),
                gpumem_advise(s.managed, 64, 1, 0))),
      CALL(BOTH(gpumem_stream_create(&s.fresh_stream, nullptr),
                gpumem_event_create(&s.fresh_event, 0))),
      CALL(BOTH(gpumem_stream_synchronize(s.stream), gpumem_trim(0, 0))),
      {"batch up", batch(GPUMEM_H2D)},
      {"batch down", batch(GPUMEM_D2H)},
      {"batch across", batch(GPUMEM_D2D)},
      {"file", through_a_file},
      {"box", copy_box},
      {"capture", in_capture},
      {"share", share},
      {"pin", pin_and_unpin},
      {"limit", under_limit},
      {"move", move_pages},
      {"create a region", create_a_region},
      CALL(on_a_region(RegionCall::allocate, s)),
      CALL(on_a_region(RegionCall::evict, s)),
      CALL(on_a_region(RegionCall::acquire, s)),
      CALL(on_a_region(RegionCall::prefetch, s)),
      CALL(on_a_region(RegionCall::displace, s)),
      CALL(on_a_region(RegionCall::release, s)),
      CALL(on_a_region(RegionCall::copy, s)),
      CALL(on_a_region(RegionCall::destroy, s)),
      {"questions", ask_everything},
      {"events", use_events}};
}

void check_and_clear(Scene& scene) {
  platform().validate(0);
  platform().wait_for_all();
  REQUIRE(holds(scene.kept, 1, kKept));
  REQUIRE(holds(scene.growable, 1, kKept));
  REQUIRE(stats().reserved_bytes >= device_bytes() - free_bytes());
  for (void* block : {scene.kept, scene.growable, scene.scratch, scene.managed, scene.fresh})
    ok(gpumem_free_deferred(block));
  ok(gpumem_event_destroy(scene.event));
  ok(gpumem_event_destroy(scene.fresh_event));
  ok(gpumem_stream_destroy(scene.fresh_stream));
  ok(gpumem_trim(0, 0));
  for (const gpumem_kind_t kind : kKinds)
    REQUIRE(stats(kind).reserved_bytes + stats(kind).live_blocks == 0);
  REQUIRE(free_bytes() == device_bytes());
  REQUIRE(model().model_on(0).holdings() * 4 * MiB == stats().staging_bytes);
}

bool is_proper(gpumem_status_t status, Failure failure) {
  const bool is_lack = failure == Failure::driver_memory || failure == Failure::host_allocation;
  // A thread's start can fail for lack of memory too.
  return status == GPUMEM_OK || (is_lack && status == GPUMEM_ERROR_OUT_OF_MEMORY) ||
         (failure != Failure::driver_memory && status == GPUMEM_ERROR_SYSTEM);
}

#define GENERATE_FAILURES                                                          \
  GENERATE(Failure::driver_call, Failure::driver_memory, Failure::host_allocation, \
           Failure::thread_creation)

}  // namespace

TEST_CASE_METHOD(Slate, "any call survives any failure", "[sweep]") {
  const Failure failure = GENERATE_FAILURES;
  const bool for_good = GENERATE(false, true);
  size_t strikes = 0;
  for (const auto& [name, call] : all_calls()) {
    for (size_t nth = 0;; ++nth, ++strikes) {
      CAPTURE(name, failure, for_good, nth);
      Scene scene;
      gpumem_status_t status = GPUMEM_OK;
      bool has_struck = false;
      {
        const Failing failing(failure, nth, for_good);
        status = call(scene);
        has_struck = failing.has_struck();
      }
      INFO(gpumem_last_error());
      REQUIRE((has_struck ? is_proper(status, failure) : status == GPUMEM_OK));
      check_and_clear(scene);
      if (!has_struck) break;
    }
  }
  CHECK(strikes > 0);
}

// Each try is a new process, since the runtime, a context and staging memory are made only once.
TEST_CASE("a first use survives any failure", "[sweep]") {
  if (ran_in_own_process({"GPUMEM_BACKEND=host"})) return;
  const Failure failure = GENERATE_FAILURES;
  const bool for_good = GENERATE(false, true);
  const Bytes sent = noise(MiB);
  Bytes received(MiB);
  const auto use = [&] {
    void* ptr = nullptr;
    const gpumem_status_t status = BOTH(gpumem_malloc_and_upload(&ptr, sent.data(), MiB, nullptr),
                                        gpumem_d2h(received.data(), ptr, MiB, nullptr));
    return BOTH(gpumem_free_deferred(ptr), status);
  };
  enum Outcome { unstruck, survived, wrong };
  const auto try_with = [&](size_t nth) {
    // The real driver's start makes host allocations too; only the model's calls can fail.
    if (failure != Failure::host_allocation) model();
    const Failing failing(failure, nth, for_good);
    const gpumem_status_t status = use();
    const Unfailing again;
    const bool is_sound = is_proper(status, failure) && use() == GPUMEM_OK && received == sent &&
                          gpumem_trim(0, 0) == GPUMEM_OK && free_bytes() == device_bytes();
    return !is_sound ? wrong : failing.has_struck() ? survived : unstruck;
  };
  size_t nth = 0;
  for (int outcome = survived; outcome != unstruck; ++nth) {
    const pid_t child = fork();
    if (child == 0) _exit(try_with(nth));
    outcome = exit_code_of(child);
    CAPTURE(failure, for_good, nth);
    REQUIRE((outcome == survived || outcome == unstruck));
  }
  CHECK(nth > 1);
}
