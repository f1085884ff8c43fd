// CUDA's driver calls, on the model. The model's streams and events serve as CUDA's handles.
#pragma once

#include "model/model_driver.hpp"
#include "stand_in/calls.hpp"
#include "stand_in/profiles.hpp"

// A primary context, whose handle outlasts a reset.
struct CUctx_st {
  std::atomic<test::ModelContext*> model{nullptr};
};

namespace test {

void add_context_calls(Calls& calls);
void add_memory_calls(Calls& calls);
void add_work_calls(Calls& calls);

// These throw CUDA's error if the context is missing or gone.
ModelContext& model_of(CUcontext context);
ModelContext& current_model();
ModelContext& model_for(CUstream stream);
bool has_current_context();
CUcontext primary_context(int device);

// The host's address for one that a copy was given.
gm::Address from_copy(gm::Address address);
// The same for a kernel, which faults on the host's address of memory that it knows by another.
gm::Address from_kernel(gm::Address address);

}  // namespace test
