// What is the same for a caller's file on every system.
#include "os/file.hpp"

#include <cinttypes>

namespace gpumem::internal {

void File::prepare_for(uint64_t offset, size_t bytes) {
  const uint64_t end = checked_sum(offset, bytes, "the file's range");
  if (end > end_ && use_ == Use::read) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "%zu bytes at offset %" PRIu64 " overrun a file of %" PRIu64 " bytes; 0 bytes done", bytes,
         offset, end_);
  }
  // Linux would answer with SIGXFSZ.
  if (end > std::min<uint64_t>(end_, INT64_MAX)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "%zu bytes at offset %" PRIu64 " exceed the limit on a file's size; 0 bytes done", bytes,
         offset);
  }
  if (is_direct_ && (offset | end) % kDirectAlignment != 0) prepare_for_ragged_ends();
}

void File::report(int error, uint64_t offset, size_t bytes_done) const {
  if (error == 0 && use_ == Use::read) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "the file ended before offset %" PRIu64 "; %zu bytes done",
         offset + 1, bytes_done);
  }
  fail(GPUMEM_ERROR_SYSTEM, "%s at offset %" PRIu64 " failed: %s; %zu bytes done",
       use_ == Use::read ? "reading" : "writing", offset,
       error ? std::system_category().message(error).c_str() : "no space is left", bytes_done);
}

}  // namespace gpumem::internal
