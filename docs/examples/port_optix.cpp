// OptiX's CUDABuffer: untyped vertices, a frame that is resized, and short-lived launch parameters.
#include <cstdint>
#include <gpumem/gpumem.hpp>
#include <vector>

struct launch_parameters {
  std::uint64_t vertices;
  std::uint64_t pixels;
};

// NOLINTNEXTLINE(bugprone-exception-escape): an uncaught error prints its message.
int main() {
  const std::vector<float> triangle{0, 0, 0, 1, 0, 0, 0, 1, 0};
  std::vector<std::uint32_t> image(std::size_t{320} * 200);

  const gpumem::byte_buffer vertices(triangle);
  gpumem::byte_buffer frame;
  frame.resize_and_discard(image.size() * sizeof(std::uint32_t));

  {
    // Made without a stream, so it may go right after a launch on any stream.
    gpumem::byte_buffer parameters(sizeof(launch_parameters));
    parameters.upload_value(launch_parameters{vertices.address(), frame.address()});
    // In place of optixLaunch(..., parameters.address(), ...).
    frame.bytes().fill(gpumem::byte_buffer::byte{0xff});
    if (parameters.download_value<launch_parameters>().pixels != frame.address()) return 1;
  }

  frame.download(image);
  return image.back() == 0xffffffff && vertices.to_vector<float>() == triangle ? 0 : 1;
}
