// A context's memory: plain, mapped, pinned and managed.
#include "driver/cuda/cuda_context.hpp"
#include "os/shared_memory.hpp"

namespace gpumem::internal {
namespace {

constexpr CUmemAllocationHandleType kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

CUdevice location_of(int device) { return device == GPUMEM_HOST ? CU_DEVICE_CPU : device; }

// Zero if the driver has no answer.
template <class Answer>
Answer attribute_of(CUpointer_attribute question, Address address) {
  Answer answer{};
  void* place = static_cast<void*>(&answer);
  cu.PointerGetAttributes(1, &question, &place, address);
  return answer;
}

}  // namespace

PointerFacts describe_pointer(Address address) {
  unsigned type = 0;
  unsigned managed = 0;
  PointerFacts facts;
  CUpointer_attribute questions[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
      CU_POINTER_ATTRIBUTE_RANGE_SIZE,     CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
  void* answers[] = {&type,        &managed,     &facts.device,
                     &facts.begin, &facts.bytes, &facts.device_address};
  check(cu.PointerGetAttributes(static_cast<unsigned>(std::size(questions)), questions, answers,
                                address),
        "looking up a pointer");
  if (type == 0) return {};
  facts.kind = type == CU_MEMORYTYPE_HOST ? GPUMEM_KIND_PINNED : GPUMEM_KIND_DEVICE;
  if (managed) facts.kind = GPUMEM_KIND_MANAGED;
  // With no context current the driver leaves this out. All contexts know memory by one address.
  if (facts.device_address) return facts;
  facts.device_address = address;
  if (facts.kind == GPUMEM_KIND_PINNED && !keeps_pinned_addresses()) {
    const Entered entered(attribute_of<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, address));
    facts.device_address = attribute_of<Address>(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
  }
  return facts;
}

bool CudaContext::can_address(Address memory) {
  const Scope scope(*this);
  return attribute_of<Address>(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, memory) != 0;
}

MemoryInfo CudaContext::memory_info() {
  const Scope scope(*this);
  MemoryInfo info{};
  check(cu.MemGetInfo(&info.free, &info.total), "reading the device's memory figures");
  return info;
}

Address CudaContext::allocate(Kind kind, size_t bytes) {
  const Scope scope(*this);
  if (kind == GPUMEM_KIND_PINNED) {
    void* pinned = nullptr;
    const unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    return has_room(cu.MemHostAlloc(&pinned, bytes, flags), "allocating") ? address_of(pinned) : 0;
  }
  CUdeviceptr memory = 0;
  const CUresult result = kind == GPUMEM_KIND_MANAGED
                              ? cu.MemAllocManaged(&memory, bytes, CU_MEM_ATTACH_GLOBAL)
                              : cu.MemAlloc(&memory, bytes);
  return has_room(result, "allocating") ? memory : 0;
}

void CudaContext::deallocate(Kind kind, Address memory) noexcept {
  give_back([&] {
    kind == GPUMEM_KIND_PINNED ? cu.MemFreeHost(pointer_to(memory)) : cu.MemFree(memory);
  });
}

Address CudaContext::reserve(size_t bytes) {
  const Scope scope(*this);
  CUdeviceptr range = 0;
  const CUresult result = cu.MemAddressReserve(&range, bytes, kHugePage, 0, 0);
  return has_room(result, "reserving addresses") ? range : 0;
}

void CudaContext::unreserve(Address range, size_t bytes) noexcept {
  const RelaxedCapture relaxed;
  cu.MemAddressFree(range, bytes);
}

bool CudaContext::map(Address range, size_t bytes, bool shareable) {
  const Scope scope(*this);
  return gpu_.map(range, bytes, shareable);
}

bool CudaContext::map_again(Address page, size_t bytes, Address second) {
  const Scope scope(*this);
  CUmemGenericAllocationHandle memory{};
  check(cu.MemRetainAllocationHandle(&memory, pointer_to(page)), "finding a page's memory");
  return gpu_.attach(second, bytes, memory);
}

void CudaContext::map_import(Address range, size_t bytes, int fd) {
  const Scope scope(*this);
  CUmemGenericAllocationHandle memory{};
  if (cu.MemImportFromShareableHandle(&memory, pointer_to(static_cast<Address>(fd)), kDescriptor)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "descriptor %d is not an exported block", fd);
  }
  try {
    if (gpu_.attach(range, bytes, memory)) return;
  } catch (const Error& error) {
    if (error.status() == GPUMEM_ERROR_DEVICE_LOST) throw;
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s; is the size that of the exported block?",
         error.what());
  }
  fail(GPUMEM_ERROR_OUT_OF_MEMORY, "the device has no room for the page tables");
}

void CudaContext::unmap(Address range, size_t bytes) noexcept {
  const RelaxedCapture relaxed;
  gpu_.unmap(range, bytes);
}

int CudaContext::export_mapping(Address range) {
  const Scope scope(*this);
  CUmemGenericAllocationHandle memory{};
  check(cu.MemRetainAllocationHandle(&memory, pointer_to(range)), "finding the block's memory");
  int fd = -1;
  const CUresult result = cu.MemExportToShareableHandle(&fd, memory, kDescriptor, 0);
  cu.MemRelease(memory);
  if (result != CUDA_SUCCESS) require_spare_descriptor();
  check(result, "exporting the block");
  close_on_exec(fd);
  return fd;
}

Address CudaContext::pin(Address host, size_t bytes) {
  const Scope scope(*this);
  const unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
  const CUresult result = cu.MemHostRegister(pointer_to(host), bytes, flags);
  if (result != CUDA_SUCCESS) require_pinnable({host, host + bytes});
  if (!has_room(result, "pinning memory")) return 0;
  CUdeviceptr mapped = host;
  cu.MemHostGetDevicePointer(&mapped, pointer_to(host), 0);
  return mapped;
}

void CudaContext::unpin(Address host) noexcept {
  give_back([&] { cu.MemHostUnregister(pointer_to(host)); });
}

void CudaContext::prefetch(Address managed, size_t bytes, int device, Stream stream) {
  const Scope scope(*this, stream);
  check(cu.MemPrefetchAsync(managed, bytes, location_of(device), stream), "prefetching");
}

void CudaContext::advise(Address managed, size_t bytes, gpumem_advice_t advice, int device) {
  const Scope scope(*this);
  const auto tell = [&](CUmem_advise what) {
    check(cu.MemAdvise(managed, bytes, what, location_of(device)), "advising");
  };
  switch (advice) {
    case GPUMEM_ADVICE_READ_MOSTLY:
      return tell(CU_MEM_ADVISE_SET_READ_MOSTLY);
    case GPUMEM_ADVICE_PREFERRED_LOCATION:
      return tell(CU_MEM_ADVISE_SET_PREFERRED_LOCATION);
    case GPUMEM_ADVICE_ACCESSED_BY:
      return tell(CU_MEM_ADVISE_SET_ACCESSED_BY);
    default:
      tell(CU_MEM_ADVISE_UNSET_READ_MOSTLY);
      tell(CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION);
      tell(CU_MEM_ADVISE_UNSET_ACCESSED_BY);
  }
}

}  // namespace gpumem::internal
