// MQForceGPU: a host array with a shorter twin on the device, worked through in windows.
#include <gpumem/gpumem.hpp>
#include <numeric>

// NOLINTNEXTLINE(bugprone-exception-escape): an uncaught error prints its message.
int main() {
  const std::size_t window = 256;
  gpumem::mirror<int> terms(4 * window, window);
  std::iota(terms.host().begin(), terms.host().end(), 0);

  terms.upload(gpumem::device_offset{0}, gpumem::host_offset{2 * window}, window);
  // A kernel would work on terms.device().data() here.
  terms.clear_host();
  terms.download();  // The whole of the shorter side.

  return terms.host()[0] == 512 && terms.host()[255] == 767 && terms.host()[256] == 0 ? 0 : 1;
}
