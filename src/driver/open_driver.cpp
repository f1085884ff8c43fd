// Chooses the back end.
#include "driver/cuda/open.hpp"
#include "driver/host/host_driver.hpp"

namespace gpumem::internal {

std::unique_ptr<Driver> open_driver(const Settings& settings) {
  const auto backend = settings.get<Backend>(Setting::backend);
  std::string fallbacks;
  if (backend != Backend::host) {
    try {
      return open_cuda_driver();
    } catch (const Error& error) {
      if (error.status() != GPUMEM_ERROR_NO_DEVICE) throw;
      if (backend == Backend::cuda)
        fail(error.status(), "%s; to run without a GPU, set GPUMEM_BACKEND=host", error.what());
      fallbacks = std::string("without a GPU: ") + error.what() + '\n';
    }
  }
  return std::make_unique<HostDriver>(settings.get<int>(Setting::host_devices),
                                      settings.get<size_t>(Setting::host_device_memory), fallbacks);
}

}  // namespace gpumem::internal
