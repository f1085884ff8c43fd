#include "api/boundary.hpp"

#include <cxxabi.h>

#include <cinttypes>

namespace gpumem::internal {
namespace {

thread_local char message[Error::kCapacity + 64];

gpumem_status_t leave(gpumem_status_t status, const char* call, const char* sentence) {
  std::snprintf(message, sizeof message, "%s: %s", call, sentence);
  return status;
}

}  // namespace

gpumem_status_t translate_exception(const char* call) {
  try {
    throw;
  } catch (const Error& error) {
    return leave(error.status(), call, error.what());
  } catch (const std::bad_alloc&) {
    return leave(GPUMEM_ERROR_OUT_OF_MEMORY, call, "the host is out of memory");
  } catch (const std::exception& error) {
    return leave(GPUMEM_ERROR_SYSTEM, call, error.what());
  } catch (const abi::__forced_unwind&) {
    // The thread is being cancelled, and stopping that would abort the process.
    throw;
  } catch (...) {
    return leave(GPUMEM_ERROR_SYSTEM, call, "a callback threw an exception");
  }
}

const char* last_error() noexcept { return message; }

int ordinal_of(int device) {
  Driver& driver = *runtime().driver;
  if (device == GPUMEM_CURRENT_DEVICE) return driver.current_device();
  if (device < 0 || device >= driver.device_count()) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "there is no device %d; the devices are 0 to %d", device,
         driver.device_count() - 1);
  }
  return device;
}

Context& context_on(int device) { return runtime().driver->context_on(ordinal_of(device)); }

int device_from_field(int32_t field) {
  if (field == 0) return GPUMEM_CURRENT_DEVICE;
  if (field < GPUMEM_DEVICE(GPUMEM_CURRENT_DEVICE)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "on_device is %d; write GPUMEM_DEVICE(%d)", field, field);
  }
  return field - GPUMEM_DEVICE(0);
}

void check_flags(uint64_t flags, uint64_t known) {
  if (flags & ~known)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "flags has unknown bits: %#" PRIx64, flags & ~known);
}

void check_kind(Kind kind) {
  if (kind >= 0 && kind < static_cast<Kind>(kKinds)) return;
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "kind %d is not GPUMEM_KIND_DEVICE, _PINNED or _MANAGED",
       kind);
}

}  // namespace gpumem::internal
