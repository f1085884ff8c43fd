// Owners that are made with a value or with options.
#include "support.hpp"

namespace {

bool is_aligned(const void* ptr, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(ptr) % alignment == 0;
}

}  // namespace

TEST_CASE("a buffer is made from a count and a value") {
  const gpumem::stream stream;
  CHECK(gpumem::buffer<int>(3, gpumem::filled_with(7)).to_vector() == ints(3, 7));
  CHECK(gpumem::buffer(2, gpumem::filled_with(0.5), stream).to_vector() == std::vector{0.5, 0.5});
  CHECK(gpumem::buffer<float>(1, gpumem::filled_with(2), stream).to_vector() == std::vector{2.0F});
  CHECK(gpumem::pinned_buffer<int>(3, gpumem::filled_with(7), stream)[2] == 7);
  CHECK(gpumem::buffer<int>(0, gpumem::filled_with(7)).empty());
  gate closed(stream);
  const gpumem::managed_buffer<int> shared(3, gpumem::filled_with(7), stream);
  CHECK(shared[2] == 7);
  CHECK(closed.holding());
  closed.open();

  const gpumem::region region;
  const gpumem::lease lease(region, stream);
  const gpumem::buffer<int> inside(3, gpumem::filled_with(7), lease);
  CHECK(info_of(inside.data()).region == region.get());
  CHECK(inside.to_vector() == ints(3, 7));
}

TEST_CASE("an owner keeps the alignment that it was asked for") {
  const gpumem::stream stream;
  const gpumem::stream other;
  gpumem::request_options options;
  options.alignment = 1 << 16;
  // So that the next free address is not aligned by chance.
  const gpumem::buffer<char> first(1, stream);
  const gpumem::buffer<char> second(1);
  gpumem::buffer<char> bytes(1, options, stream);
  CHECK(is_aligned(bytes.data(), options.alignment));
  CHECK(is_aligned(bytes.clone().data(), options.alignment));
  CHECK(is_aligned(bytes.clone(stream).data(), options.alignment));
  bytes.resize(1000, other);
  CHECK(is_aligned(bytes.data(), options.alignment));
  bytes.resize_and_discard(2000);
  CHECK(is_aligned(bytes.data(), options.alignment));

  CHECK(is_aligned(gpumem::byte_buffer(1, options).data(), options.alignment));
  CHECK(is_aligned(gpumem::make_unique_array<int>(1, options, stream).get(), options.alignment));
  auto list = gpumem::vector<int>::with_capacity(0, options, stream);
  list.append(counting(100'000));
  CHECK(is_aligned(list.data(), options.alignment));
  CHECK(is_aligned(gpumem::mirror<int>(1, 1, options, stream).device().data(), options.alignment));
  gpumem::array_group<int> group(3, 5, options, stream);
  for (std::size_t i = 0; i < group.size(); ++i) {
    CHECK(is_aligned(group[i].data(), options.alignment));
    CHECK(group[i].data() == group.pointers()[i]);
  }

  options.alignment = 768;
  CHECK_REFUSED(gpumem::array_group<int>(2, 1, options), "power of two");
  CHECK_REFUSED(gpumem::buffer<int>(1, options), "power of two");
}

TEST_CASE("an owner is made on the device that it was asked for") {
  gpumem::request_options options;
  options.device = gpumem::device_count() - 1;
  gpumem::buffer<int> numbers(4, options);
  numbers.upload(counting(4));
  numbers.resize(1000);
  CHECK(info_of(numbers.data()).device == options.device);
  CHECK(numbers.slice(0, 4).to_vector() == counting(4));
  ++options.device;
  CHECK_REFUSED(gpumem::buffer<int>(4, options), "there is no device");
}

TEST_CASE("an owner that may not wait fails where another waits") {
  constexpr std::size_t kBytes = 64 << 20;
  const gpumem::stream busy;
  const gpumem::stream other;
  gpumem::trim();
  gpumem::check(gpumem_set_limit(0, gpumem::stats().reserved_bytes + kBytes));
  gpumem::request_options options;
  options.no_wait = true;
  gpumem::byte_buffer in_use(kBytes, busy);
  gate closed(busy);
  in_use = {};
  CHECK_THROWS_AS(gpumem::byte_buffer(kBytes, options, other), std::bad_alloc);
  CHECK(closed.holding());
  closed.open();
  CHECK_NOTHROW(gpumem::byte_buffer(kBytes, other));
  gpumem::check(gpumem_set_limit(0, 0));
}
