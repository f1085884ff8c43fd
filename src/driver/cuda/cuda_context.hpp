// A CUDA context: a device's primary one, or one that the application made.
#pragma once

#include <atomic>
#include <optional>

#include "driver/cuda/kernels.hpp"
#include "driver/cuda/wait_in_free.hpp"
#include "driver/driver.hpp"

namespace gpumem::internal {

PointerFacts describe_pointer(Address address);

class CudaContext final : public Context {
 public:
  // `handle` is current, and `kernels` are loaded in it.
  CudaContext(CUcontext handle, uint64_t id, CudaDevice& gpu, const Kernels& kernels);

  CUcontext handle() const { return handle_; }
  uint64_t id() const { return id_; }
  bool is_primary() const { return !canary_; }
  // The handle, which is safe to use because the context was just seen alive.
  CUcontext checked_handle();

  bool is_alive() noexcept override;
  bool can_address(Address memory) override;
  MemoryInfo memory_info() override;
  void wait_for_all_streams() override;
  void wait_sparing_captures() override;
  bool can_spare_captures() override;

  Address allocate(Kind kind, size_t bytes) override;
  void deallocate(Kind kind, Address memory) noexcept override;
  void announce_segment(Address begin, size_t bytes) override;
  void retract_segment(Address begin) noexcept override;
  void announce_block(Address begin, size_t bytes) override;
  void retract_block(Address begin) noexcept override;
  Address reserve(size_t bytes) override;
  void unreserve(Address range, size_t bytes) noexcept override;
  bool map(Address range, size_t bytes, bool shareable) override;
  bool map_again(Address page, size_t bytes, Address second) override;
  void map_import(Address range, size_t bytes, int fd) override;
  void unmap(Address range, size_t bytes) noexcept override;
  int export_mapping(Address range) override;
  bool pins_in_place() const override { return gpu_.pins_in_place(); }
  Address pin(Address host, size_t bytes) override;
  void unpin(Address host) noexcept override;
  void prefetch(Address managed, size_t bytes, int device, Stream stream) override;
  void advise(Address managed, size_t bytes, gpumem_advice_t advice, int device) override;

  Stream create_stream(int priority) override;
  void destroy_stream(Stream stream) noexcept override;
  bool is_idle(Stream stream) override;
  void wait_for(Stream stream) override;
  void drain(Stream stream) noexcept override;
  void add_callback(Stream stream, gpumem_stream_callback_t callback, void* data) override;
  uint64_t branch_of(Stream capturing) override;
  void on_graph_gone(Stream capturing, gpumem_stream_callback_t callback, void* data) override;
  Event create_event(bool timed) override;
  void destroy_event(Event event) noexcept override;
  void record(Event event, Stream stream) override;
  void order_after(Stream stream, Event event) override;

  void copy(const Place& dst, const Place& src, size_t bytes, Direction direction,
            Stream stream) override;
  void copy_box(const Place& dst, const Place& src, const Extent& extent, Direction direction,
                Stream stream) override;
  void copy_list(const Piece* list, size_t count, Direction direction, bool is_pageable,
                 Stream stream) override;
  void copy_pieces(const PieceList& list, Stream stream) override;
  void fill(Address dst, const Pattern& pattern, size_t bytes, Stream stream) override;

 private:
  // Every call runs inside one.
  struct Scope {
    explicit Scope(CudaContext& context) : entered(context.checked_handle()) {}
    Scope(CudaContext& context, Stream stream)
        : entered(context.checked_handle(), is_default(stream)) {}
    Entered entered;
    RelaxedCapture relaxed;
  };

  struct alignas(4 * KiB) Canary {
    char page[4 * KiB];
  };

  // What a lost context held is gone already, and no caller could act on another failure.
  template <class Call, class... OnStream>
  void give_back(Call call, OnStream... stream) noexcept {
    try {
      const Scope scope(*this, stream...);
      call();
    } catch (const Error&) {
    }
  }

  CUcontext owner_of(const Place& place);
  void finish_reading(const Place& src, Direction direction, Stream stream);

  CUcontext const handle_;
  const uint64_t id_;
  CudaDevice& gpu_;
  const size_t max_pitch_;
  const bool reads_pageable_in_place_;
  const bool has_batch_;
  const bool has_cache_windows_;
  const Kernels kernels_;
  WaitInFree wait_in_free_;
  // The handle of a destroyed context dangles, unless it is a primary one that we retain. So an
  // application's context is watched through a page pinned in it, which goes when it does.
  std::unique_ptr<Canary> canary_;
  std::atomic<bool> lost_{false};
};

}  // namespace gpumem::internal
