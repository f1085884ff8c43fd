// The host back end's memory. A "device" address faults when touched; its bytes lie in a second
// mapping that only this class knows.
#pragma once

#include <map>
#include <vector>

#include "base/shared_mutex.hpp"
#include "driver/driver.hpp"

namespace gpumem::internal {

class HostMemory {
 public:
  HostMemory(int devices, size_t device_bytes)
      : device_bytes_(device_bytes), used_(static_cast<size_t>(devices)) {}

  Address reserve(size_t bytes, int device);
  void unreserve(Address range) noexcept;
  // `fd`, if not -1, holds the bytes and now belongs to the mapping. An import takes no room.
  bool map(Address range, size_t bytes, int fd, bool is_import);
  // The second address gets bytes of its own, but shares the room that the first one takes.
  bool map_again(Address page, size_t bytes, Address second);
  void unmap(Address range) noexcept;
  int descriptor_of(Address range);

  // Pinned or managed memory, which the host reaches at its own address.
  void add_visible(Address begin, size_t bytes, Kind kind, int device);
  void remove_visible(Address begin) noexcept;

  MemoryInfo info(int device);
  PointerFacts describe(Address address);
  // Where the bytes of a range are. Fails unless the range is all pageable or all of one region.
  Address bytes_of(Address address, size_t bytes, Kind& out_kind);

 private:
  struct Region {
    size_t bytes;
    Kind kind;
    int device;
  };
  struct Mapping {
    size_t bytes;
    std::shared_ptr<const size_t> charged;  // shared by all the addresses of one page
    int fd;
  };

  SharedMutex mutex_;
  const size_t device_bytes_;
  std::vector<size_t> used_;
  std::map<Address, Region> regions_;
  std::map<Address, Mapping> mappings_;
};

}  // namespace gpumem::internal
