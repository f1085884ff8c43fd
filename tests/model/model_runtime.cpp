// Runs gpumem straight on the model.
#include "api/runtime.hpp"
#include "heap/validate.hpp"
#include "model/model_driver.hpp"

namespace test {

ModelDriver& model() {
  static auto& driver =
      static_cast<ModelDriver&>(*gm::start_runtime(std::make_unique<ModelDriver>()).driver);
  return driver;
}

void validate_books(int device) { gm::runtime().directory.for_each_memory(device, gm::validate); }

}  // namespace test
