// An owner for a region, and a scoped acquire.
#pragma once

#include <gpumem/region.h>

#include "support/device.hpp"

namespace bench {

class Region {
 public:
  Region() { check(gpumem_region_create(&handle_, nullptr)); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { gpumem_region_destroy(handle_); }
  operator gpumem_region_t() const { return handle_; }

  char* allocate(size_t bytes, cudaStream_t stream) const {
    gpumem_request_t request{};
    request.struct_size = sizeof request;
    request.bytes = bytes;
    request.stream = stream;
    request.region = handle_;
    void* ptr = nullptr;
    check(gpumem_malloc_ex(&ptr, &request));
    return static_cast<char*>(ptr);
  }

 private:
  gpumem_region_t handle_ = nullptr;
};

class Lease {
 public:
  Lease(const Region& region, cudaStream_t stream, bool is_read_only = false)
      : region_(region), stream_(stream) {
    check(is_read_only ? gpumem_region_acquire_read_only(region, stream)
                       : gpumem_region_acquire(region, stream));
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { gpumem_region_release(region_, stream_); }

 private:
  const Region& region_;
  cudaStream_t stream_;
};

}  // namespace bench
