#include "driver/cuda/peers.hpp"

#include "driver/cuda/functions.hpp"

namespace gpumem::internal {
namespace {

CUresult grant(Address range, size_t bytes, int device) {
  CUmemAccessDesc access{};
  access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  access.location.id = device;
  access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return cu.MemSetAccess(range, bytes, &access, 1);
}

}  // namespace

void Peers::enable(int device, int peer) {
  const std::lock_guard lock(mutex_);
  for (const auto& [range, mapping] : mappings_) {
    if (mapping.owner == peer) check(grant(range, mapping.bytes, device), "enabling peer access");
  }
  enabled_.insert({device, peer});
}

bool Peers::is_enabled(int device, int peer) {
  const std::lock_guard lock(mutex_);
  return enabled_.count({device, peer});
}

bool Peers::open(Address range, size_t bytes, int owner) {
  const auto open_to = [&](int device) {
    return has_room(grant(range, bytes, device), "opening a mapping");
  };
  if (!open_to(owner)) return false;
  const std::lock_guard lock(mutex_);
  for (const auto& [device, peer] : enabled_) {
    if (peer == owner && !open_to(device)) return false;
  }
  mappings_[range] = {bytes, owner};
  return true;
}

void Peers::forget(Address range) noexcept {
  const std::lock_guard lock(mutex_);
  mappings_.erase(range);
}

}  // namespace gpumem::internal
