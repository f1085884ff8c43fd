// Copies and fills as the API promises them.
#pragma once

#include "gpumem/file.h"
#include "transfer/operation.hpp"
#include "transfer/pipeline.hpp"

namespace gpumem::internal {

class Transfers {
 public:
  Transfers(Directory& directory, ThreadPool& threads)
      : directory_(directory),
        stager_(threads, directory.settings(), directory.driver().device_count()) {}

  void copy(Address dst, Address src, size_t bytes, Direction direction, const StreamRef& stream,
            Completion completion);
  // False, with nothing done, if they need copy() or copy_batch().
  bool try_short_way(const gpumem_copy_t* copies, size_t count, Direction direction,
                     const StreamRef& stream, Completion completion);
  void copy_box(const gpumem_pitched_copy_t& box, Direction direction, const StreamRef& stream,
                Completion completion);
  void copy_batch(const gpumem_copy_t* copies, size_t count, Direction direction,
                  const StreamRef& stream, Completion completion);
  // Returns the bytes of all the ranges. In a write, their `dst` is the source.
  size_t copy_file(const gpumem_file_range_t* ranges, size_t count, gpumem_file_t handle,
                   Direction direction, const StreamRef& stream);
  void fill(Address dst, const Pattern& pattern, size_t bytes, const StreamRef& stream);

  size_t staging_bytes(int device) { return stager_.bytes_on(device); }

 private:
  Directory& directory_;
  Stager stager_;
};

}  // namespace gpumem::internal
