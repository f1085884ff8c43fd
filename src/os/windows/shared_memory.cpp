// Windows has no descriptors that pass between processes.
#include "os/shared_memory.hpp"

namespace gpumem::internal {
namespace {

[[noreturn]] void refuse() {
  fail(GPUMEM_ERROR_UNSUPPORTED, "Windows cannot share memory by file descriptor");
}

}  // namespace

const bool kSharesByDescriptor = false;

int create_shared_memory(size_t /*bytes*/) { refuse(); }
size_t shared_memory_bytes(int /*fd*/) { refuse(); }
bool map_shared_memory(Address /*pages*/, size_t /*bytes*/, int /*fd*/) noexcept { return false; }
int duplicate_descriptor(int /*fd*/) { refuse(); }
void close_descriptor(int /*fd*/) noexcept {}
void close_on_exec(int /*fd*/) noexcept {}
void require_spare_descriptor() {}

}  // namespace gpumem::internal
