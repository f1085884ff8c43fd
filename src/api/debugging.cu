// Entry points: labels, debug mode's check, and stand-ins for kernels.
#include "api/boundary.hpp"
#include "trace/holdings.hpp"

using namespace gpumem::internal;

gpumem_status_t gpumem_push_label(const char* label) {
  return at_boundary_without_driver(__func__, [&] {
    refuse_if_forked();
    push_label(label_for(&require(label, "label")));
  });
}

gpumem_status_t gpumem_pop_label(void) { return at_boundary_without_driver(__func__, pop_label); }

const char* gpumem_label_name(size_t index) {
  const char* name = nullptr;
  at_boundary_without_driver(__func__, [&] {
    refuse_if_forked();
    if (index < label_count()) name = label_text(static_cast<LabelId>(index + 1)).c_str();
  });
  return name;
}

gpumem_status_t gpumem_get_label_stats(gpumem_label_stats_t* out_stats, const char* label,
                                       gpumem_kind_t kind, int device) {
  return at_boundary_without_driver(__func__, [&] {
    output_struct(out_stats, "out_stats", [&] {
      check_kind(kind);
      const int ordinal = ordinal_of(device);
      return holdings().stats(find_label(&require(label, "label")), kind, ordinal);
    });
  });
}

gpumem_status_t gpumem_debug_check(void) {
  return at_boundary(__func__, [&] {
    Debugger* const debugger = runtime().allocator.debugger();
    if (!debugger) {
      fail(GPUMEM_ERROR_INVALID_STATE,
           "debug mode is off; set GPUMEM_DEBUG=on before gpumem first uses a device");
    }
    debugger->check();
  });
}

gpumem_status_t gpumem_get_host_ptr(void** out_ptr, const void* ptr) {
  // Nothing asks whether the block is live: it may be freed once its stand-in has been queued.
  return at_boundary_without_driver(__func__, [&] {
    void*& reachable = output(out_ptr, "out_ptr");
    reachable = pointer_to(runtime().driver->host_address(address_of(ptr)));
  });
}
