// Regions as the heap and the copies know them. Moving their pages takes copies, so that is done in
// a higher layer, behind these two interfaces.
#pragma once

#include <unordered_map>

#include "base/shared_mutex.hpp"
#include "heap/request.hpp"
#include "sync/tracked_stream.hpp"
#include "trace/observer.hpp"

namespace gpumem::internal {

class Heap;
struct Shortage;

enum class Access : uint8_t { read, write };

// The owner of a region's heap. Thread-safe. It is never destroyed, but may become another region.
class RegionOwner {
 public:
  virtual Heap& heap() = 0;
  // Null once the region is destroyed.
  virtual gpumem_region_t handle() const = 0;
  virtual LabelId label() const = 0;

  // During a visit that may write.
  virtual Address allocate(Request& request, const Shortage& shortage,
                           const TrackedStream& stream) = 0;
  // Some bytes were freed, and with them that many blocks. It calls no driver.
  virtual void on_free(size_t blocks) noexcept = 0;
  // If the region is acquired, it now stays until the stream's work so far is done.
  virtual void record_use(const TrackedStream& stream) = 0;

  // Keeps the region on the device during one call, whatever other threads release meanwhile.
  class Visit {
   public:
    // Fails unless the region is acquired for that access. Orders `stream` after its return.
    Visit(RegionOwner& region, const TrackedStream& stream, Access access) : region_(region) {
      region.begin_visit(stream, access);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { region_.end_visit(); }

   private:
    RegionOwner& region_;
  };

 protected:
  ~RegionOwner() = default;
  virtual void begin_visit(const TrackedStream& stream, Access access) = 0;
  virtual void end_visit() noexcept = 0;
};

// A pool's regions. Thread-safe. Unless a call says otherwise, the caller holds no lock.
class Evictor {
 public:
  struct Figures {
    size_t device_bytes = 0;
    size_t pages = 0;  // on the device
    size_t evicted_bytes = 0;
    uint64_t live_blocks = 0;
    uint64_t allocations = 0;
  };
  struct Result {
    size_t bytes = 0;
    bool is_host_full = false;
  };

  // These two may be called under any of the pool's locks.
  virtual Figures figures() const = 0;
  virtual size_t evictable_bytes() const = 0;

  // Evicts about `bytes` of released regions. With `may_wait`, it waits for their work rather than
  // evict nothing.
  virtual Result evict(size_t bytes, bool may_wait) = 0;
  // Gives back the pages of destroyed regions. False if some must wait for their work.
  virtual bool release_destroyed() = 0;
  // Gives back those too, and pages with no block in them, after a wait of at most `reach`. False
  // if there are none, now or after any wait.
  virtual bool release_unused(Wait reach) = 0;

  // For these two the caller holds the growth mutex.
  virtual void on_context_lost() noexcept = 0;
  virtual void validate() = 0;

 protected:
  ~Evictor() = default;
};

// From callers' handles to regions. A handle is a number that is never given again, so that one of
// a destroyed region is always refused. Thread-safe.
class RegionTable {
 public:
  gpumem_region_t add(RegionOwner& region) {
    const std::lock_guard lock(mutex_);
    const auto handle = reinterpret_cast<gpumem_region_t>(++last_number_);
    regions_[handle] = &region;
    return handle;
  }
  void remove(gpumem_region_t handle) noexcept {
    const std::lock_guard lock(mutex_);
    regions_.erase(handle);
  }
  RegionOwner& at(gpumem_region_t handle) {
    const std::shared_lock lock(mutex_);
    const auto found = regions_.find(handle);
    if (found == regions_.end()) refuse(handle);
    return *found->second;
  }
  [[noreturn]] static void refuse(gpumem_region_t handle) {
    if (!handle) fail(GPUMEM_ERROR_INVALID_ARGUMENT, "region is NULL");
    fail(GPUMEM_ERROR_INVALID_ARGUMENT,
         "region %zu is not from gpumem_region_create, or was destroyed", address_of(handle));
  }

 private:
  SharedMutex mutex_;
  std::unordered_map<gpumem_region_t, RegionOwner*> regions_;
  Address last_number_ = 0;
};

}  // namespace gpumem::internal
