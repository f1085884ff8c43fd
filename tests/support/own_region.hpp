// A region that lives to the end of the scope, with checked calls.
#pragma once

#include "support/helpers.hpp"

namespace test {

class OwnRegion {
 public:
  explicit OwnRegion(int priority = 0, uint64_t flags = 0, const char* label = nullptr) {
    const gpumem_region_options_t options{sizeof options, 0, priority, label, flags};
    ok(gpumem_region_create(&handle_, &options));
  }
  OwnRegion(const OwnRegion&) = delete;
  OwnRegion& operator=(const OwnRegion&) = delete;
  ~OwnRegion() { destroy(); }
  operator gpumem_region_t() const { return handle_; }

  gpumem_status_t destroy() { return gpumem_region_destroy(handle_); }
  void acquire(Stream stream) const { ok(gpumem_region_acquire(handle_, stream)); }
  void release(Stream stream) const { ok(gpumem_region_release(handle_, stream)); }
  void evict() const { ok(gpumem_region_evict(handle_)); }

  gpumem_request_t request(size_t bytes, Stream stream) const {
    gpumem_request_t wanted = test::request(bytes, stream);
    wanted.region = handle_;
    return wanted;
  }
  void* allocate(size_t bytes, Stream stream) const {
    return test::allocate(request(bytes, stream));
  }
  // Under an acquire of its own, adds a block that starts with up to `written` copies of `byte`.
  void* fill(size_t bytes, int byte, Stream stream, size_t written = SIZE_MAX) const {
    acquire(stream);
    void* const block = allocate(bytes, stream);
    platform().write(block, byte, std::min(bytes, written), stream);
    release(stream);
    platform().wait(stream);
    return block;
  }
  // Under a read-only acquire.
  bool holds(const void* block, int byte, size_t bytes, Stream stream) const {
    Signals* const signals = fresh_signals();
    ok(gpumem_region_acquire_read_only(handle_, stream));
    platform().expect(block, byte, bytes, signals, stream);
    release(stream);
    platform().wait(stream);
    return signals->mismatches == 0;
  }

  gpumem_region_info_t info() const {
    gpumem_region_info_t figures{};
    figures.struct_size = sizeof figures;
    ok(gpumem_region_get_info(&figures, handle_));
    return figures;
  }
  bool is_away() const { return info().device_bytes == 0; }
  bool is_whole() const { return info().evicted_bytes == 0; }

 private:
  gpumem_region_t handle_ = nullptr;
};

}  // namespace test
