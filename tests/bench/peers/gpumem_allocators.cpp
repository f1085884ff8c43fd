// gpumem as an Allocator, once for each way of calling it.
#include "peers/allocators.hpp"

namespace bench {
namespace {

class GpumemAllocator : public Allocator {
 public:
  GpumemAllocator(const Library& library, Limit limit)
      : library_(library), api_(*library.api), limit_(std::move(limit)) {
    if (limit_.bytes != 0) library_.check(api_.gpumem_set_limit(0, limit_.bytes));
    if (limit_.make_room) library_.check(api_.gpumem_add_oom_callback(make_room, &limit_));
  }
  ~GpumemAllocator() override {
    if (limit_.make_room) api_.gpumem_remove_oom_callback(make_room, &limit_);
    if (limit_.bytes != 0) api_.gpumem_set_limit(0, 0);
  }

  void* allocate(size_t bytes, cudaStream_t stream) override {
    void* ptr = nullptr;
    library_.check(api_.gpumem_malloc(&ptr, bytes, stream));
    return ptr;
  }
  void release(void* ptr, size_t, cudaStream_t stream) override {
    library_.check(api_.gpumem_free(ptr, stream));
  }

  void wait(cudaStream_t stream) final { library_.check(api_.gpumem_stream_synchronize(stream)); }
  void trim() final { library_.check(api_.gpumem_trim(0, 0)); }

  std::optional<Reserved> reserved() const final {
    const gpumem_stats_t stats = library_.device_stats();
    return Reserved{stats.reserved_bytes, stats.peak_reserved_bytes};
  }
  std::optional<double> reserved_per_live() const final {
    const gpumem_stats_t stats = library_.device_stats();
    return ratio(stats.peak_reserved_bytes, stats.peak_live_bytes);
  }

 protected:
  const Library& library_;
  const gpumem_api_t& api_;

 private:
  static int make_room(size_t, gpumem_kind_t, int, void* limit) {
    return static_cast<Limit*>(limit)->make_room() ? 1 : 0;
  }

  Limit limit_;
};

class DeferringAllocator : public GpumemAllocator {
 public:
  using GpumemAllocator::GpumemAllocator;
  void release(void* ptr, size_t, cudaStream_t) final {
    library_.check(api_.gpumem_free_deferred(ptr));
  }
};

class AnyStreamAllocator final : public DeferringAllocator {
 public:
  using DeferringAllocator::DeferringAllocator;
  void* allocate(size_t bytes, cudaStream_t) override {
    void* ptr = nullptr;
    library_.check(api_.gpumem_malloc_sync(&ptr, bytes));
    return ptr;
  }
};

class OwnStreamAllocator final : public GpumemAllocator {
 public:
  OwnStreamAllocator(const Library& library, const Limit& limit) : GpumemAllocator(library, limit) {
    library_.check(api_.gpumem_stream_create(&stream_, nullptr));
  }
  ~OwnStreamAllocator() override { api_.gpumem_stream_destroy(stream_); }

  void* allocate(size_t bytes, cudaStream_t) override {
    return GpumemAllocator::allocate(bytes, stream_);
  }
  void release(void* ptr, size_t bytes, cudaStream_t) override {
    GpumemAllocator::release(ptr, bytes, stream_);
  }

 private:
  gpumem_stream_t stream_ = nullptr;
};

template <int32_t kOnDevice, size_t kAlignment>
class RequestAllocator final : public GpumemAllocator {
 public:
  using GpumemAllocator::GpumemAllocator;
  void* allocate(size_t bytes, cudaStream_t stream) override {
    gpumem_request_t request{};
    request.struct_size = sizeof request;
    request.bytes = bytes;
    request.stream = stream;
    request.on_device = kOnDevice;
    request.alignment = kAlignment;
    void* ptr = nullptr;
    library_.check(api_.gpumem_malloc_ex(&ptr, &request));
    return ptr;
  }
};

}  // namespace

std::unique_ptr<Allocator> make_gpumem_allocator(const Library& library, Calls calls,
                                                 const Limit& limit) {
  switch (calls) {
    case Calls::kDeferredFree:
      return std::make_unique<DeferringAllocator>(library, limit);
    case Calls::kAnyStream:
      return std::make_unique<AnyStreamAllocator>(library, limit);
    case Calls::kOwnStream:
      return std::make_unique<OwnStreamAllocator>(library, limit);
    case Calls::kRequest:
      return std::make_unique<RequestAllocator<0, 0>>(library, limit);
    case Calls::kTorchRequest:
      return std::make_unique<RequestAllocator<GPUMEM_DEVICE(0), 512>>(library, limit);
    case Calls::kPlain:
      break;
  }
  return std::make_unique<GpumemAllocator>(library, limit);
}

std::vector<NamedAllocator> gpumem_allocators(Calls calls) {
  std::vector<NamedAllocator> all;
  for (const Library& library : libraries()) {
    all.push_back({library.name, make_gpumem_allocator(library, calls)});
  }
  return all;
}

}  // namespace bench
