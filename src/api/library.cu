// Entry points: version, errors, settings and devices.
#include "api/boundary.hpp"

using namespace gpumem::internal;

namespace {

// A list rather than a container, whose destructor would run before those of a thread's owners.
struct Selection {
  Address saved;
  Selection* earlier;
};
thread_local Selection* pushed = nullptr;

}  // namespace

uint32_t gpumem_version(void) { return GPUMEM_VERSION; }

const char* gpumem_status_name(gpumem_status_t status) {
#define GPUMEM_NAME(code) \
  case code:              \
    return #code
  switch (status) {
    GPUMEM_NAME(GPUMEM_OK);
    GPUMEM_NAME(GPUMEM_ERROR_INVALID_ARGUMENT);
    GPUMEM_NAME(GPUMEM_ERROR_OUT_OF_MEMORY);
    GPUMEM_NAME(GPUMEM_ERROR_NO_DEVICE);
    GPUMEM_NAME(GPUMEM_ERROR_UNSUPPORTED);
    GPUMEM_NAME(GPUMEM_ERROR_NOT_CAPTURABLE);
    GPUMEM_NAME(GPUMEM_ERROR_INVALID_STATE);
    GPUMEM_NAME(GPUMEM_ERROR_DEVICE_LOST);
    GPUMEM_NAME(GPUMEM_ERROR_FORKED);
    GPUMEM_NAME(GPUMEM_ERROR_SYSTEM);
    GPUMEM_NAME(GPUMEM_ERROR_CORRUPTION);
    GPUMEM_NAME(GPUMEM_CONTENTS_LOST);
    default:
      return "an unknown gpumem status";
  }
#undef GPUMEM_NAME
}

const char* gpumem_last_error(void) { return last_error(); }

gpumem_status_t gpumem_set_setting(const char* name, const char* value) {
  return at_boundary_without_driver(__func__, [&] { set_setting(&require(name, "name"), value); });
}

gpumem_status_t gpumem_get_setting(char* out_value, size_t capacity, const char* name) {
  return at_boundary_without_driver(__func__, [&] {
    if (capacity > 0) output(out_value, "out_value");
    const std::string value = get_setting(&require(name, "name"));
    if (value.size() >= capacity) {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the value needs %zu bytes, but capacity is %zu",
           value.size() + 1, capacity);
    }
    std::memcpy(out_value, value.c_str(), value.size() + 1);
  });
}

const char* gpumem_setting_name(size_t index) { return Settings::name_at(index); }

gpumem_status_t gpumem_init(int device) {
  return at_boundary(__func__, [&] { runtime().directory.memory_of(context_on(device)); });
}

gpumem_status_t gpumem_get_device_count(int* out_count) {
  return at_boundary(__func__, [&] {
    int& count = output(out_count, "out_count");
    count = runtime().driver->device_count();
  });
}

gpumem_status_t gpumem_get_device(int* out_device) {
  return at_boundary(__func__, [&] {
    int& device = output(out_device, "out_device");
    device = runtime().driver->current_device();
  });
}

gpumem_status_t gpumem_set_device(int device) {
  return at_boundary(__func__, [&] { runtime().driver->select_device(ordinal_of(device)); });
}

gpumem_status_t gpumem_push_device(int device) {
  return at_boundary_without_driver(__func__, [&] {
    Driver& driver = *runtime().driver;
    auto before = std::make_unique<Selection>(Selection{driver.selection(), pushed});
    driver.select_device(ordinal_of(device));
    pushed = before.release();
  });
}

gpumem_status_t gpumem_pop_device(void) {
  return at_boundary_without_driver(__func__, [&] {
    if (!pushed) fail(GPUMEM_ERROR_INVALID_STATE, "this thread has pushed no device");
    const std::unique_ptr<Selection> before(std::exchange(pushed, pushed->earlier));
    runtime().driver->restore_selection(before->saved);
  });
}

gpumem_status_t gpumem_device_synchronize(int device) {
  return at_boundary(__func__, [&] { runtime().streams.synchronize_all(context_on(device)); });
}

gpumem_status_t gpumem_get_device_properties(gpumem_device_properties_t* out_properties,
                                             int device) {
  return at_boundary(__func__, [&] {
    output_struct(out_properties, "out_properties",
                  [&] { return runtime().driver->properties(ordinal_of(device)); });
  });
}

gpumem_status_t gpumem_enable_peer_access(int device, int peer) {
  return at_boundary(__func__, [&] {
    const int from = ordinal_of(device);
    const int to = ordinal_of(peer);
    if (from != to) runtime().driver->enable_peer_access(from, to);
  });
}

gpumem_status_t gpumem_mem_get_info(size_t* out_free, size_t* out_total) {
  MemoryInfo info{};
  const gpumem_status_t status = at_boundary(__func__, [&] {
    if (!out_free && !out_total)
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "out_free and out_total are both NULL");
    Context& context = context_on(GPUMEM_CURRENT_DEVICE);
    // The figure is to show what the cache limit gives back.
    runtime().directory.for_each_memory(context.device(),
                                        [](ContextMemory& memory) { memory.tidy(false); });
    info = context.memory_info();
  });
  if (out_free) *out_free = info.free;
  if (out_total) *out_total = info.total;
  return status;
}
