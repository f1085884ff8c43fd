// Built as C++11 and linked with standards_test.cpp, which is not.
#include <gpumem/gpumem.hpp>

static_assert(__cplusplus == 201103L, "this file is to be built as C++11");

gpumem::byte_buffer bytes_from_cpp11(gpumem::buffer<int> values, const gpumem::stream& stream) {
  values.resize(4, stream);
  values.slice(3, 1).fill(9);
  return gpumem::byte_buffer(values.to_vector(), stream);
}
