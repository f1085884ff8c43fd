// Copies and fills as the API promises them.
#pragma once

#include "transfer/operation.hpp"
#include "transfer/pipeline.hpp"

namespace gpumem::internal {

class Transfers {
 public:
  Transfers(Directory& directory, ThreadPool& threads)
      : directory_(directory), stager_(threads, directory.driver().device_count()) {}

  void copy(Address dst, Address src, size_t bytes, Direction direction, const StreamRef& stream,
            Completion completion);
  void copy_box(const gpumem_pitched_copy_t& box, Direction direction, const StreamRef& stream,
                Completion completion);
  void copy_batch(const gpumem_copy_t* copies, size_t count, Direction direction,
                  const StreamRef& stream, Completion completion);
  void fill(Address dst, const Pattern& pattern, size_t bytes, const StreamRef& stream);

  size_t staging_bytes(int device) { return stager_.bytes_on(device); }

 private:
  Directory& directory_;
  Stager stager_;
};

}  // namespace gpumem::internal
