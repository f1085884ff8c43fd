// A context's memory: plain, mapped, pinned and managed.
#include <fcntl.h>

#include "driver/cuda/cuda_context.hpp"

namespace gpumem::internal {
namespace {

constexpr CUmemAllocationHandleType kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

CUdevice location_of(int device) { return device == GPUMEM_HOST ? CU_DEVICE_CPU : device; }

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
  check(cu.PointerGetAttributes(std::size(questions), questions, answers, address),
        "looking up a pointer");
  if (type == 0) return {};
  facts.kind = type == CU_MEMORYTYPE_HOST ? GPUMEM_KIND_PINNED : GPUMEM_KIND_DEVICE;
  if (managed) facts.kind = GPUMEM_KIND_MANAGED;
  // With no context current the driver leaves this out. Addresses are unified.
  if (!facts.device_address) facts.device_address = address;
  return facts;
}

bool CudaContext::can_address(Address memory) {
  const Scope scope(*this);
  CUpointer_attribute question = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
  CUdeviceptr here = 0;
  void* answer = &here;
  return cu.PointerGetAttributes(1, &question, &answer, memory) == CUDA_SUCCESS && here != 0;
}

MemoryInfo CudaContext::memory_info() {
  const Scope scope(*this);
  MemoryInfo info{};
  check(cu.MemGetInfo(&info.free, &info.total), "reading the device's memory figures");
  return info;
}

Address CudaContext::allocate(Kind kind, size_t bytes) {
  const Scope scope(*this);
  CUdeviceptr memory = 0;
  const CUresult result = kind == GPUMEM_KIND_MANAGED
                              ? cu.MemAllocManaged(&memory, bytes, CU_MEM_ATTACH_GLOBAL)
                              : cu.MemAlloc(&memory, bytes);
  return check_unless(CUDA_ERROR_OUT_OF_MEMORY, result, "allocating") ? memory : 0;
}

void CudaContext::deallocate(Address memory) noexcept {
  give_back([&] { cu.MemFree(memory); });
}

Address CudaContext::reserve(size_t bytes) {
  const Scope scope(*this);
  CUdeviceptr range = 0;
  const CUresult result = cu.MemAddressReserve(&range, bytes, kHugePage, 0, 0);
  return check_unless(CUDA_ERROR_OUT_OF_MEMORY, result, "reserving addresses") ? range : 0;
}

void CudaContext::unreserve(Address range, size_t bytes) noexcept {
  const RelaxedCapture relaxed;
  cu.MemAddressFree(range, bytes);
}

bool CudaContext::map(Address range, size_t bytes, bool shareable) {
  const Scope scope(*this);
  CUmemAllocationProp wanted{};
  wanted.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  wanted.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  wanted.location.id = device();
  if (shareable) {
    wanted.requestedHandleTypes = kDescriptor;
    // NCCL registers such buffers with the network card.
    wanted.allocFlags.gpuDirectRDMACapable =
        device_attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device()) !=
        0;
  }
  CUmemGenericAllocationHandle memory{};
  const CUresult result = cu.MemCreate(&memory, bytes, &wanted, 0);
  return check_unless(CUDA_ERROR_OUT_OF_MEMORY, result, "allocating") &&
         attach(range, bytes, memory);
}

bool CudaContext::map_again(Address page, size_t bytes, Address second) {
  const Scope scope(*this);
  CUmemGenericAllocationHandle memory{};
  check(cu.MemRetainAllocationHandle(&memory, pointer_to(page)), "finding a page's memory");
  return attach(second, bytes, memory);
}

void CudaContext::map_import(Address range, size_t bytes, int fd) {
  const Scope scope(*this);
  CUmemGenericAllocationHandle memory{};
  if (cu.MemImportFromShareableHandle(&memory, pointer_to(static_cast<Address>(fd)), kDescriptor)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "descriptor %d is not an exported block", fd);
  }
  try {
    if (attach(range, bytes, memory)) return;
  } catch (const Error& error) {
    if (error.status() == GPUMEM_ERROR_DEVICE_LOST) throw;
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%s; is the size that of the exported block?",
         error.what());
  }
  fail(GPUMEM_ERROR_OUT_OF_MEMORY, "the device has no room for the page tables");
}

// The mapping keeps the memory alive, so the handle goes at once.
bool CudaContext::attach(Address range, size_t bytes, CUmemGenericAllocationHandle memory) {
  const CUresult result = cu.MemMap(range, bytes, 0, memory, 0);
  cu.MemRelease(memory);
  if (!check_unless(CUDA_ERROR_OUT_OF_MEMORY, result, "mapping memory")) return false;
  Cleanup undo([&] { cu.MemUnmap(range, bytes); });
  if (!peers_.open(range, bytes, device())) return false;
  undo.dismiss();
  return true;
}

void CudaContext::unmap(Address range, size_t bytes) noexcept {
  const RelaxedCapture relaxed;
  peers_.forget(range);
  cu.MemUnmap(range, bytes);
}

int CudaContext::export_mapping(Address range) {
  const Scope scope(*this);
  CUmemGenericAllocationHandle memory{};
  check(cu.MemRetainAllocationHandle(&memory, pointer_to(range)), "finding the block's memory");
  int fd = -1;
  const CUresult result = cu.MemExportToShareableHandle(&fd, memory, kDescriptor, 0);
  cu.MemRelease(memory);
  check(result, "exporting the block");
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return fd;
}

Address CudaContext::pin(Address host, size_t bytes) {
  const Scope scope(*this);
  const unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
  const CUresult result = cu.MemHostRegister(pointer_to(host), bytes, flags);
  if (!check_unless(CUDA_ERROR_OUT_OF_MEMORY, result, "pinning memory")) return 0;
  CUdeviceptr mapped = host;
  cu.MemHostGetDevicePointer(&mapped, pointer_to(host), 0);
  return mapped;
}

void CudaContext::unpin(Address host) noexcept {
  give_back([&] { cu.MemHostUnregister(pointer_to(host)); });
}

void CudaContext::prefetch(Address managed, size_t bytes, int device, Stream stream) {
  const Scope scope(*this);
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
