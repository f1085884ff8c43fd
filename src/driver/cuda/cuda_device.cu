#include "driver/cuda/cuda_device.hpp"

#include <cstring>

#include "os/shared_memory.hpp"

namespace gpumem::internal {

int device_attribute(CUdevice_attribute attribute, int device) {
  int value = 0;
  check(cu.DeviceGetAttribute(&value, attribute, device), "reading a device attribute");
  return value;
}

bool keeps_pinned_addresses() {
  static const bool all_do = [] {
    int device = 0;
    check(cu.DeviceGetCount(&device), "counting the devices");
    while (device-- > 0) {
      if (!device_attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, device))
        return false;
    }
    return true;
  }();
  return all_do;
}

CudaDevice::CudaDevice(int ordinal, Peers& peers)
    : ordinal_(ordinal),
      peers_(peers),
      pins_in_place_(keeps_pinned_addresses() &&
                     device_attribute(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, ordinal)),
      wants_rdma_(
          device_attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, ordinal)) {
  const auto attribute = [&](CUdevice_attribute name) { return device_attribute(name, ordinal); };
  gpumem_device_properties_t& facts = properties_;
  check(cu.DeviceGetName(facts.name, sizeof facts.name, ordinal), "reading the device's name");
  check(cu.DeviceTotalMem(&facts.total_bytes, ordinal), "reading the device's size");
  check(cu.DriverGetVersion(&facts.driver_version), "reading the driver's version");
  std::memcpy(facts.backend, "cuda", sizeof "cuda");
  facts.compute_major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  facts.compute_minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  facts.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const std::pair<CUdevice_attribute, uint64_t> features[] = {
      {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, GPUMEM_FEATURE_MANAGED},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
       GPUMEM_FEATURE_PREFETCH | GPUMEM_FEATURE_CONCURRENT_MANAGED},
      {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, GPUMEM_FEATURE_GROWABLE},
      {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, GPUMEM_FEATURE_SHAREABLE},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, GPUMEM_FEATURE_INTEGRATED}};
  for (const auto& [name, feature] : features) {
    if (attribute(name)) facts.features |= feature;
  }

  if (!kSharesByDescriptor) facts.features &= ~uint64_t{GPUMEM_FEATURE_SHAREABLE};

  check_addresses();
  if (!pins_in_place_) {
    do_without(
        "pinning in place",
        std::string("the driver allocates pinned blocks; ") +
            (keeps_pinned_addresses() ? "the device cannot pin other memory"
                                      : "kernels know other pinned memory by another address"));
  }
  if (!cu.MemcpyBatchAsync || !keeps_pinned_addresses()) {
    do_without("the driver's batch",
               "a short batch is a loop of copies; " +
                   (cu.MemcpyBatchAsync ? "it faults on memory that is pinned in place"
                                        : "it needs a driver for CUDA 13.0, and this one is for " +
                                              version_text(facts.driver_version)));
  }
}

gpumem_device_properties_t CudaDevice::properties() {
  const std::lock_guard lock(mutex_);
  properties_.fallbacks = fallbacks_.back().c_str();
  return properties_;
}

void CudaDevice::do_without(const std::string& what, const std::string& reason,
                            uint64_t lost_features) {
  const std::string start = "without " + what + ": ";
  const std::lock_guard lock(mutex_);
  properties_.features &= ~lost_features;
  if (fallbacks_.back().find(start) == std::string::npos)
    fallbacks_.push_back(fallbacks_.back() + start + reason + '\n');
}

void CudaDevice::do_without_mapping(const std::string& reason) {
  do_without("virtual memory", "device memory comes in fixed chunks; " + reason,
             GPUMEM_FEATURE_GROWABLE | GPUMEM_FEATURE_SHAREABLE);
}

CUmemAllocationProp CudaDevice::page_properties() const {
  CUmemAllocationProp wanted{};
  wanted.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  wanted.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  wanted.location.id = ordinal_;
  return wanted;
}

// As much of virtual memory as can be checked without a context.
void CudaDevice::check_addresses() {
  if (!(properties_.features & GPUMEM_FEATURE_GROWABLE))
    return do_without_mapping("the device has none");
  const CUmemAllocationProp wanted = page_properties();
  size_t granularity = 0;
  const CUresult result =
      cu.MemGetAllocationGranularity(&granularity, &wanted, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  if (result != CUDA_SUCCESS)
    return do_without_mapping("asking its page size gave " + text_of(result));
  if (granularity == 0 || kHugePage % granularity != 0) {
    do_without_mapping(std::string("its pages of ") + Readable(granularity).c_str() +
                       " do not divide 2 MiB");
  }
}

void CudaDevice::try_out_mapping() {
  if (!(properties().features & GPUMEM_FEATURE_GROWABLE)) return;
  try {
    CUdeviceptr range = 0;
    const CUresult result = cu.MemAddressReserve(&range, kHugePage, kHugePage, 0, 0);
    check(result, "reserving addresses");
    const Cleanup unreserve([&] { cu.MemAddressFree(range, kHugePage); });
    // A device that is full for now says nothing either way.
    if (map(range, kHugePage, false)) unmap(range, kHugePage);
  } catch (const Error& error) {
    if (error.status() == GPUMEM_ERROR_DEVICE_LOST) throw;
    do_without_mapping(error.what());
  }
}

// A network card can reach memory from cudaMalloc, but pages only if they have a flag. Some drivers
// advertise that flag and then refuse it. It makes new pages about a tenth slower to create.
bool CudaDevice::map(Address range, size_t bytes, bool shareable) {
  CUmemAllocationProp wanted = page_properties();
  if (shareable) wanted.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  wanted.allocFlags.gpuDirectRDMACapable = wants_rdma_;
  try {
    return create_and_attach(range, bytes, wanted);
  } catch (const Error& error) {
    if (!wanted.allocFlags.gpuDirectRDMACapable) throw;
    wanted.allocFlags.gpuDirectRDMACapable = 0;
    if (!create_and_attach(range, bytes, wanted)) return false;
    Cleanup undo([&] { unmap(range, bytes); });
    do_without("GPUDirect RDMA", std::string("with its flag, ") + error.what());
    undo.dismiss();
    wants_rdma_ = false;
    return true;
  }
}

bool CudaDevice::create_and_attach(Address range, size_t bytes, const CUmemAllocationProp& wanted) {
  CUmemGenericAllocationHandle memory{};
  return has_room(cu.MemCreate(&memory, bytes, &wanted, 0), "allocating") &&
         attach(range, bytes, memory);
}

bool CudaDevice::attach(Address range, size_t bytes, CUmemGenericAllocationHandle memory) {
  const CUresult result = cu.MemMap(range, bytes, 0, memory, 0);
  cu.MemRelease(memory);
  if (!has_room(result, "mapping memory")) return false;
  Cleanup undo([&] { cu.MemUnmap(range, bytes); });
  if (!peers_.open(range, bytes, ordinal_)) return false;
  undo.dismiss();
  return true;
}

void CudaDevice::unmap(Address range, size_t bytes) noexcept {
  peers_.forget(range);
  cu.MemUnmap(range, bytes);
}

}  // namespace gpumem::internal
