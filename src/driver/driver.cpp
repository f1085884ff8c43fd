#include "driver/driver.hpp"

#include "os/os.hpp"

namespace gpumem::internal {

void require_pinnable(Span range) {
  const Protection protection = weakest_protection(range);
  if (protection == Protection::writable) return;
  fail(GPUMEM_ERROR_INVALID_ARGUMENT, "part of the %zu bytes at %p is %s", range.bytes(),
       pointer_to(range.begin),
       protection == Protection::absent
           ? "not mapped"
           : "read-only, which cannot be pinned; copy from it as it is");
}

}  // namespace gpumem::internal
