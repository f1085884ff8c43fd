// One program that runs a kernel on a GPU, and a stand-in for it on the host back end.
// Run it with GPUMEM_BACKEND=auto.
#include <cstdio>
#include <gpumem/gpumem.hpp>
#include <vector>

// The logic, which both share.
__host__ __device__ void saxpy_at(std::size_t i, float a, gpumem::span<const float> x,
                                  gpumem::span<float> y) {
  if (i < y.size()) y[i] += a * x[i];
}

__global__ void saxpy_kernel(float a, gpumem::span<const float> x, gpumem::span<float> y) {
  saxpy_at(std::size_t{blockIdx.x} * blockDim.x + threadIdx.x, a, x, y);
}

void saxpy_stand_in(float a, gpumem::span<const float> x, gpumem::span<float> y) {
  for (std::size_t i = 0; i < y.size(); ++i) saxpy_at(i, a, x, y);
}

void saxpy(float a, gpumem::span<const float> x, gpumem::span<float> y, gpumem::stream_view on) {
  if (gpumem::is_host_backend()) return gpumem::launch_on_host(on, saxpy_stand_in, a, x, y);
  saxpy_kernel<<<static_cast<unsigned>(y.size() / 256 + 1), 256, 0, on>>>(a, x, y);
}

int main() try {
  const gpumem::stream stream;
  const gpumem::buffer<float> x(1000, gpumem::filled_with(3.0F), stream);
  gpumem::buffer<float> y(1000, gpumem::filled_with(1.0F), stream);
  saxpy(2.0F, x, y, stream);
  const bool is_right = y.to_vector() == std::vector<float>(1000, 7.0F);
  std::printf("the %s is %s\n", gpumem::is_host_backend() ? "stand-in" : "kernel",
              is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
