// The driver's memory: plain, pinned and virtual.
#include "stand_in/modelled_calls.hpp"

namespace test {
namespace {

// The starts of the ranges that are pinned in place.
struct Registered {
  std::mutex mutex;
  std::set<gm::Address> starts;
};

Registered& registered() {
  static auto* const all = new Registered;
  return *all;
}

gm::Address for_kernels(gm::Address address) {
  if (profile().keeps_pinned_addresses) return address;
  const gm::Address start = model().memory().describe(address).begin;
  const std::lock_guard lock(registered().mutex);
  return registered().starts.count(start) ? address + kAlias : address;
}

// The model has no memory without an address, so a handle says what mapping it is to do.
struct Handle {
  bool is_shareable = false;
  gm::Address mapped_at = 0;
  int imported_fd = -1;
};

Handle& handle_of(CUmemGenericAllocationHandle handle) {
  return *reinterpret_cast<Handle*>(handle);
}
CUmemGenericAllocationHandle new_handle(Handle handle) {
  return gm::address_of(new Handle(handle));
}

gm::Address allocate(gm::Kind kind, size_t bytes) {
  const gm::Address memory = current_model().allocate(kind, gm::round_up(bytes, 64 * gm::KiB));
  return memory ? memory : throw CUDA_ERROR_OUT_OF_MEMORY;
}

void deallocate(gm::Address memory) {
  current_model().deallocate(model().memory().describe(memory).kind, memory);
}

void answer(CUpointer_attribute question, void* place, gm::Address address) {
  const gm::PointerFacts facts = model().memory().describe(address);
  const auto put = [&](auto value) { *static_cast<decltype(value)*>(place) = value; };
  const bool is_known = facts.kind != GPUMEM_KIND_PAGEABLE;
  const auto is_in_reach = [&] {
    const int here = current_model().device();
    return facts.kind != GPUMEM_KIND_DEVICE || facts.device == here ||
           model().has_peer_access(here, facts.device);
  };
  switch (question) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put(facts.kind == GPUMEM_KIND_PINNED ? CU_MEMORYTYPE_HOST
                 : is_known                       ? CU_MEMORYTYPE_DEVICE
                                                  : CUmemorytype{});
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return put(unsigned{facts.kind == GPUMEM_KIND_MANAGED});
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return put(facts.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return put(facts.begin);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return put(facts.bytes);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return put(is_known ? primary_context(facts.device) : nullptr);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return put(is_known && has_current_context() && is_in_reach() ? for_kernels(address) : 0);
    default:
      throw CUDA_ERROR_INVALID_VALUE;
  }
}

void add_virtual_memory_calls(Calls& calls) {
  calls.add(CALL(MemAddressReserve), [](CUdeviceptr* range, size_t bytes, auto... /*wishes*/) {
    *range = current_model().reserve(bytes);
    return unless(*range != 0, CUDA_ERROR_OUT_OF_MEMORY);
  });
  calls.add(CALL(MemAddressFree),
            [](CUdeviceptr range, size_t /*bytes*/) { model().memory().unreserve(range); });
  calls.add(CALL(MemCreate),
            [](auto* handle, size_t /*bytes*/, const CUmemAllocationProp* page, auto /*flags*/) {
              *handle = new_handle({page->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE});
            });
  calls.add(CALL(MemRetainAllocationHandle), [](auto* handle, void* page) {
    *handle = new_handle({false, gm::address_of(page)});
  });
  calls.add(CALL(MemImportFromShareableHandle), [](auto* handle, void* fd, auto /*type*/) {
    *handle = new_handle({false, 0, static_cast<int>(gm::address_of(fd))});
  });
  calls.add(CALL(MemExportToShareableHandle), [](void* fd, auto handle, auto... /*options*/) {
    *static_cast<int*>(fd) = current_model().export_mapping(handle_of(handle).mapped_at);
  });
  calls.add(CALL(MemRelease), [](auto handle) { delete &handle_of(handle); });
  calls.add(CALL(MemMap),
            [](CUdeviceptr range, size_t bytes, size_t /*offset*/, auto handle, auto /*flags*/) {
              const Handle& memory = handle_of(handle);
              ModelContext& context = current_model();
              if (memory.imported_fd >= 0)
                return context.map_import(range, bytes, memory.imported_fd);
              if (!(memory.mapped_at ? context.map_again(memory.mapped_at, bytes, range)
                                     : context.map(range, bytes, memory.is_shareable)))
                throw CUDA_ERROR_OUT_OF_MEMORY;
            });
  calls.add(CALL(MemUnmap),
            [](CUdeviceptr range, size_t /*bytes*/) { model().memory().unmap(range); });
  calls.add(CALL(MemSetAccess), [](CUdeviceptr range, size_t /*bytes*/,
                                   const CUmemAccessDesc* access, size_t /*count*/) {
    const bool is_own = access->location.id == model().memory().describe(range).device;
    return unless(is_own || profile().has_peer_path, CUDA_ERROR_INVALID_DEVICE);
  });
}

}  // namespace

gm::Address from_copy(gm::Address address) { return address & ~kAlias; }

gm::Address from_kernel(gm::Address address) {
  if (address == for_kernels(from_copy(address))) return from_copy(address);
  std::fprintf(stderr, "stand-in: the device does not know %p\n", gm::pointer_to(address));
  std::abort();
}

void add_memory_calls(Calls& calls) {
  add_virtual_memory_calls(calls);
  calls.add(CALL(MemGetInfo), [](size_t* free, size_t* total) {
    const gm::MemoryInfo info = current_model().memory_info();
    *free = info.free;
    *total = info.total;
  });
  calls.add(CALL(MemAlloc), [](CUdeviceptr* memory, size_t bytes) {
    *memory = allocate(GPUMEM_KIND_DEVICE, bytes);
  });
  calls.add(CALL(MemAllocManaged), [](CUdeviceptr* memory, size_t bytes, unsigned /*flags*/) {
    *memory = allocate(GPUMEM_KIND_MANAGED, bytes);
  });
  calls.add(CALL(MemHostAlloc), [](void** memory, size_t bytes, unsigned /*flags*/) {
    *memory = gm::pointer_to(allocate(GPUMEM_KIND_PINNED, bytes));
  });
  calls.add(CALL(MemFree), [](CUdeviceptr memory) { deallocate(memory); });
  calls.add(CALL(MemFreeHost), [](void* memory) { deallocate(gm::address_of(memory)); });
  calls.add(CALL(MemHostRegister), [](void* host, size_t bytes, unsigned /*flags*/) {
    if (model().memory().describe(gm::address_of(host)).kind == GPUMEM_KIND_PINNED)
      throw CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    current_model().pin(gm::address_of(host), bytes);
    const std::lock_guard lock(registered().mutex);
    registered().starts.insert(gm::address_of(host));
  });
  calls.add(CALL(MemHostUnregister), [](void* host) {
    current_model().unpin(gm::address_of(host));
    const std::lock_guard lock(registered().mutex);
    registered().starts.erase(gm::address_of(host));
  });
  calls.add(CALL(MemHostGetDevicePointer), [](CUdeviceptr* mapped, void* host, unsigned /*flags*/) {
    *mapped = for_kernels(gm::address_of(host));
  });
  calls.add(CALL(PointerGetAttributes),
            [](unsigned count, auto* questions, void** answers, CUdeviceptr address) {
              for (unsigned i = 0; i < count; ++i) answer(questions[i], answers[i], address);
            });
  const auto steer = [](auto... /*range*/) {
    return unless(profile().has_concurrent_managed_access, CUDA_ERROR_INVALID_DEVICE);
  };
  calls.add(CALL(MemPrefetchAsync), steer);
  calls.add(CALL(MemAdvise), steer);
}

}  // namespace test
