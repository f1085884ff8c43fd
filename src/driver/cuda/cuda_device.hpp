// One GPU apart from its contexts: what it can do, what gpumem does without on it, and its pages.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "driver/cuda/functions.hpp"
#include "driver/cuda/peers.hpp"
#include "driver/driver.hpp"

namespace gpumem::internal {

int device_attribute(CUdevice_attribute attribute, int device);
// Whether kernels on every device can use the host's address of memory that is pinned in place. If
// one device cannot, the driver gives all of them another address.
bool keeps_pinned_addresses();

// Thread-safe. No other lock is taken under its own.
class CudaDevice {
 public:
  // It creates no context.
  CudaDevice(int ordinal, Peers& peers);

  int ordinal() const { return ordinal_; }
  gpumem_device_properties_t properties();
  // Whether pinned blocks can be gpumem's own pages, pinned in place.
  bool pins_in_place() const { return pins_in_place_; }
  // Adds a line to the properties' list of fallbacks, unless it has one on `what`.
  void do_without(const std::string& what, const std::string& reason, uint64_t lost_features = 0);

  // The rest need a current context on this device.
  //
  // Some drivers advertise virtual memory and then refuse it, so one page is mapped to be sure.
  void try_out_mapping();
  // These return false if there is no room.
  bool map(Address range, size_t bytes, bool shareable);
  // The mapping keeps the memory alive, so it releases the handle.
  bool attach(Address range, size_t bytes, CUmemGenericAllocationHandle memory);
  void unmap(Address range, size_t bytes) noexcept;

 private:
  CUmemAllocationProp page_properties() const;
  void check_addresses();
  void do_without_mapping(const std::string& reason);
  bool create_and_attach(Address range, size_t bytes, const CUmemAllocationProp& wanted);

  const int ordinal_;
  Peers& peers_;
  const bool pins_in_place_;
  std::atomic<bool> wants_rdma_;
  std::mutex mutex_;
  gpumem_device_properties_t properties_{};
  // Each is the one before and one more line. Callers may still point into any of them.
  std::list<std::string> fallbacks_{""};
};

}  // namespace gpumem::internal
