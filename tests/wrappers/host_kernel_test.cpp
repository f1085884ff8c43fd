// Host functions that stand in for kernels.
#include "support.hpp"

TEST_CASE("a stand-in runs in the order of its stream, on the blocks' own bytes") {
  const gpumem::stream stream;
  const auto add = [](const int* src, gpumem::span<int> dst, int more) {
    for (std::size_t i = 0; i < dst.size(); ++i) dst[i] = src[i] + more;
  };
  gpumem::buffer<int> src(counting(8), stream);
  gpumem::pinned_buffer<int> dst(4, stream);
  if (!gpumem::is_host_backend()) {
    CHECK_THROWS_AS(gpumem::launch_on_host(stream, [] {}), gpumem::error);
    void* none = &src;
    CHECK(gpumem_get_host_ptr(&none, src.data()) == GPUMEM_ERROR_UNSUPPORTED);
    CHECK(none == nullptr);
    return;
  }

  gate closed(stream);
  gpumem::launch_on_host(stream, add, src.data(), gpumem::span<int>(src), 10);
  gpumem::launch_on_host(stream, add, src.data() + 4, gpumem::span<int>(dst), 100);
  gpumem::launch_on_host(stream, add, nullptr, gpumem::span<int>(), 0);
  src = {};
  closed.open();
  CHECK(dst.to_vector() == counting(4, 114));

  int on_host = 0;
  CHECK_REFUSED(gpumem::launch_on_host(stream, add, &on_host, gpumem::span<int>(), 0), "pageable");
}

TEST_CASE("a stand-in takes a slice, and the end of an array that fills its pages") {
  if (!gpumem::is_host_backend()) SKIP("this needs the host back end");
  gpumem::trim();
  gpumem::buffer<int> numbers(1 << 20, nullptr);
  const auto set = [](int* first, int* last, gpumem::span<int> marked) {
    std::fill(first, last, 1);
    marked[0] = 2;
  };
  const auto tail = numbers.slice(numbers.size() - 2, 2);
  gpumem::launch_on_host(nullptr, set, numbers.data(), numbers.data() + numbers.size(), tail);
  CHECK(tail.to_vector() == ints{2, 1});
}

TEST_CASE("a stand-in follows the pointers that it finds in a block") {
  if (!gpumem::is_host_backend()) SKIP("this needs the host back end");
  const gpumem::stream stream;
  gpumem::buffer<int> leaf({1}, stream);
  const auto root = gpumem::make_unique_value(leaf.data(), stream);
  gpumem::launch_on_host(
      stream, [](int** node) { *gpumem::host_ptr(*node) += 1; }, root.get());
  CHECK(leaf.to_vector() == ints{2});
}
