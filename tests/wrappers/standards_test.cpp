#include <catch2/catch_test_macros.hpp>
#include <gpumem/gpumem.hpp>

gpumem::byte_buffer bytes_from_cpp11(gpumem::buffer<int> values, const gpumem::stream& stream);

TEST_CASE("owners pass between files of different standards") {
  const gpumem::stream stream;
  gpumem::byte_buffer bytes = bytes_from_cpp11({{1, 2, 3}, stream}, stream);
  bytes.bytes().slice(0, 1).fill(std::byte{7});
  CHECK(bytes.to_vector<int>() == std::vector{7, 2, 3, 9});
}
