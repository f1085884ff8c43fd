// Regions, leases, and owners that are made in a region.
#include <optional>

#include "support.hpp"

namespace {

template <class Call>
gpumem_status_t status_of(Call call) {
  try {
    call();
    return GPUMEM_OK;
  } catch (const gpumem::error& error) {
    return error.status();
  }
}

}  // namespace

TEST_CASE("every owner that is made with a lease lives in its region") {
  const gpumem::region region;
  const gpumem::stream stream;
  gpumem::lease lease(region, stream);
  const gpumem::buffer deduced(counting(1000), lease);
  const gpumem::buffer<int> listed({1, 2, 3}, lease);
  const gpumem::byte_buffer bytes(counting(10), lease);
  const auto object = gpumem::make_unique_object<double>(lease);
  const auto array = gpumem::make_unique_array<double>(5, lease);
  gpumem::vector<int> growing(lease);
  for (int round = 0; round < 4; ++round) growing.append(counting(1000, 1000 * round));
  CHECK(info_of(growing.data()).region == region.get());
  CHECK(info_of(deduced.clone().data()).region == nullptr);
  lease.release();
  CHECK(region.info().live_blocks == 6);

  region.evict();
  CHECK(region.info().device_bytes == 0);
  CHECK(status_of([&] { (void)listed.to_vector(); }) == GPUMEM_ERROR_INVALID_STATE);
  CHECK(status_of([&] { gpumem::buffer<int>(1, lease); }) == GPUMEM_ERROR_INVALID_STATE);
  const gpumem::lease again(region, stream, gpumem::lease_access::read_only);
  CHECK(deduced.to_vector() == counting(1000));
  CHECK(listed.to_vector() == ints{1, 2, 3});
  CHECK(bytes.to_vector<int>() == counting(10));
  CHECK(growing.to_vector() == counting(4000));
}

TEST_CASE("a buffer stays in its region however it is resized") {
  const gpumem::region region;
  const gpumem::stream stream;
  const gpumem::stream other;
  const gpumem::lease lease(region, stream);
  gpumem::buffer<int> values(counting(100), lease);
  values.resize(1'000'000);
  CHECK(info_of(values.data()).region == region.get());
  values.resize(50, other);
  CHECK(info_of(values.data()).region == region.get());
  CHECK(values.to_vector() == counting(50));
  values.resize_and_discard(2000);
  CHECK(info_of(values.data()).region == region.get());
}

TEST_CASE("a lease tells of discarded contents") {
  gpumem::region_options options;
  options.discard = true;
  const gpumem::region cache(options);
  gpumem::buffer<int> table;
  {
    const gpumem::lease lease(cache, nullptr);
    CHECK_FALSE(lease.contents_lost());
    table = gpumem::buffer<int>(counting(10), lease);
  }
  cache.evict();
  CHECK(gpumem::lease(cache, nullptr).contents_lost());
  CHECK_FALSE(gpumem::lease(cache, nullptr).contents_lost());
}

TEST_CASE("a region, its lease, their stream and an owner may go in any order") {
  const auto before = live_blocks();
  std::optional<gpumem::region> region(std::in_place);
  std::optional<gpumem::stream> stream(std::in_place);
  std::optional<gpumem::lease> lease(gpumem::lease(*region, *stream));
  gpumem::buffer<int> orphan(counting(10), *lease);
  region.reset();
  stream.reset();
  CHECK(orphan.to_vector() == counting(10));
  lease.reset();
  gpumem::device_synchronize();
  CHECK(gpumem::stats().region_bytes == 0);

  const gpumem::region successor;
  const gpumem::lease next(successor, nullptr);
  const gpumem::buffer<int> bystander(counting(10), next);
  orphan = {};
  CHECK(live_blocks() == before + 1);
  CHECK(bystander.to_vector() == counting(10));
}
