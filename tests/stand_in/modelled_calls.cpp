#include "stand_in/modelled_calls.hpp"

namespace test {

ModelDriver& model() {
  static auto* const driver = new ModelDriver(profile().devices);
  return *driver;
}

// A library that is built with the tests checks its books in every trim.
void validate_books(int device) { gpumem_trim(device, SIZE_MAX); }

void* underlying_function(const char* name, int version) {
  static const Calls* const modelled = [] {
    auto* const calls = new Calls;
    add_context_calls(*calls);
    add_memory_calls(*calls);
    add_work_calls(*calls);
    return calls;
  }();
  const bool is_second = name == std::string("cuStreamGetCtx") && version >= 12050;
  return modelled->find(is_second ? "cuStreamGetContexts" : name);
}

}  // namespace test
