// This file is compiled as nvcc's --default-stream per-thread would, and the others are not.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <catch2/catch_test_macros.hpp>
#include <gpumem/gpumem.hpp>

gpumem_stream_t null_stream_in_another_file();

TEST_CASE("a null stream follows the default-stream flag of its own file") {
  const gpumem_stream_t null = nullptr;
  CHECK(GPUMEM_STREAM_DEFAULT == GPUMEM_STREAM_PER_THREAD);
  CHECK(gpumem::stream_view(null).get() == GPUMEM_STREAM_PER_THREAD);
  CHECK(gpumem::stream_view(nullptr).get() == GPUMEM_STREAM_PER_THREAD);
  constexpr gpumem::stream_view constant(nullptr);
  CHECK(constant.get() == GPUMEM_STREAM_PER_THREAD);
  CHECK(null_stream_in_another_file() == nullptr);
}
