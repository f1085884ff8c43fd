// A table of the driver's functions, filled with lambdas.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "driver/cuda/functions.hpp"

namespace test {

using Functions = gpumem::internal::CudaFunctions;

// The driver below the quirks: the model, or NVIDIA's own. Null if it has no such function.
void* underlying_function(const char* name, int version);

class Calls {
 public:
  // `body` returns a CUresult, or nothing for success. It may also throw one, or an Error.
  template <class... Arguments, class Body>
  void add(const char* name, CUresult (* /*type*/)(Arguments...), Body body) {
    static const Body kept = body;
    by_name_[name] = reinterpret_cast<void*>(+[](Arguments... arguments) {
      try {
        if constexpr (std::is_void_v<decltype(kept(arguments...))>) {
          kept(arguments...);
          return CUDA_SUCCESS;
        } else {
          return kept(arguments...);
        }
      } catch (const CUresult& refusal) {
        return refusal;
      } catch (const gpumem::internal::Error& error) {
        return result_for(error.status());
      }
    });
  }

  void* find(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

 private:
  static CUresult result_for(gpumem_status_t status) {
    switch (status) {
      case GPUMEM_ERROR_INVALID_ARGUMENT:
        return CUDA_ERROR_INVALID_VALUE;
      case GPUMEM_ERROR_INVALID_STATE:
        return CUDA_ERROR_NOT_PERMITTED;
      case GPUMEM_ERROR_DEVICE_LOST:
        return CUDA_ERROR_ILLEGAL_ADDRESS;
      default:
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
  }

  std::map<std::string, void*> by_name_;
};

// The first two arguments of Calls::add(), for a function that gpumem uses.
#define CALL(name) \
  "cu" #name, decltype(::test::Functions::name) {}

inline CUresult unless(bool is_fine, CUresult refusal) { return is_fine ? CUDA_SUCCESS : refusal; }

}  // namespace test
