#include "driver/host/host_memory.hpp"

#include <mutex>

#include "os/os.hpp"
#include "os/shared_memory.hpp"

namespace gpumem::internal {
namespace {

// The entry whose range holds `address`, or null.
template <class Map>
typename Map::pointer around(Map& ranges, Address address) {
  auto after = ranges.upper_bound(address);
  if (after == ranges.begin()) return nullptr;
  auto& entry = *--after;
  return address - entry.first < entry.second.bytes ? &entry : nullptr;
}

}  // namespace

Address HostMemory::reserve(size_t bytes, int device) {
  const Address range = reserve_pages(2 * bytes);
  if (!range) return 0;
  Cleanup undo([&] { release_pages(range, 2 * bytes); });
  const std::lock_guard lock(mutex_);
  regions_[range] = {bytes, GPUMEM_KIND_DEVICE, device};
  undo.dismiss();
  return range;
}

void HostMemory::unreserve(Address range) noexcept {
  const std::lock_guard lock(mutex_);
  release_pages(range, 2 * regions_.extract(range).mapped().bytes);
}

bool HostMemory::map(Address range, size_t bytes, int fd, bool is_import) {
  Cleanup undo([&] {
    if (fd >= 0) close_descriptor(fd);
  });
  const std::lock_guard lock(mutex_);
  const Region& region = around(regions_, range)->second;
  size_t& used = used_[static_cast<size_t>(region.device)];
  const size_t charged = is_import ? 0 : bytes;
  if (charged > device_bytes_ - used) return false;

  mappings_.emplace(range, Mapping{bytes, std::make_shared<size_t>(charged), fd});
  const Address backing = range + region.bytes;
  const bool opened = fd < 0 ? open_pages(backing, bytes) : map_shared_memory(backing, bytes, fd);
  if (!opened) {
    mappings_.erase(range);
    return false;
  }
  used += charged;
  undo.dismiss();
  return true;
}

bool HostMemory::map_again(Address page, size_t bytes, Address second) {
  const std::lock_guard lock(mutex_);
  mappings_.emplace(second, mappings_.at(page));
  if (open_pages(second + around(regions_, second)->second.bytes, bytes)) return true;
  mappings_.erase(second);
  return false;
}

void HostMemory::unmap(Address range) noexcept {
  const std::lock_guard lock(mutex_);
  const Region& region = around(regions_, range)->second;
  const Mapping mapping = mappings_.extract(range).mapped();
  close_pages(range + region.bytes, mapping.bytes);
  if (mapping.fd >= 0) close_descriptor(mapping.fd);
  if (mapping.charged.use_count() == 1)
    used_[static_cast<size_t>(region.device)] -= *mapping.charged;
}

int HostMemory::descriptor_of(Address range) {
  const std::shared_lock lock(mutex_);
  return mappings_.at(range).fd;
}

void HostMemory::add_visible(Address begin, size_t bytes, Kind kind, int device) {
  const std::lock_guard lock(mutex_);
  const auto next = regions_.lower_bound(begin);
  if (around(regions_, begin) || (next != regions_.end() && next->first - begin < bytes)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "part of the range is pinned already");
  }
  regions_[begin] = {bytes, kind, device};
}

void HostMemory::remove_visible(Address begin) noexcept {
  const std::lock_guard lock(mutex_);
  regions_.erase(begin);
}

MemoryInfo HostMemory::info(int device) {
  const std::shared_lock lock(mutex_);
  return {device_bytes_ - used_[static_cast<size_t>(device)], device_bytes_};
}

PointerFacts HostMemory::describe(Address address) {
  const std::shared_lock lock(mutex_);
  const auto* const found = around(regions_, address);
  if (!found) return {};
  return {found->second.kind, found->second.device, found->first, found->second.bytes, address};
}

Address HostMemory::bytes_of(Address address, size_t bytes, Kind& out_kind) {
  const std::shared_lock lock(mutex_);
  const auto* const found = around(regions_, address);
  out_kind = found ? found->second.kind : GPUMEM_KIND_PAGEABLE;
  if (!found) return address;
  const auto& [begin, region] = *found;
  const bool is_device = region.kind == GPUMEM_KIND_DEVICE;
  if (bytes > begin + region.bytes - address ||
      (is_device && !around(mappings_, address + bytes - 1))) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu bytes at %p leave their allocation or pinned range",
         bytes, pointer_to(address));
  }
  return is_device ? address + region.bytes : address;
}

}  // namespace gpumem::internal
