// Takes one kind of memory from one context's driver, within the limit, and gives it back.
//
// Device memory comes as pages, which can be mapped anywhere. Pinned, managed and cudaMalloc memory
// comes as fixed chunks: each is one page that brings its own addresses.
#pragma once

#include <map>

#include "driver/driver.hpp"
#include "os/thread_pool.hpp"
#include "pages/ledger.hpp"

namespace gpumem::internal {

// Whether the settings ask for device memory from cudaMalloc, on a machine with that many devices.
bool wants_chunks(const Settings& settings, int devices);
size_t limit_of(Kind kind, const Ledger& ledger, const Settings& settings, size_t device_bytes);

// The const calls are thread-safe. For the others the caller holds its pool's growth mutex. Those
// that take memory return false or nothing if the limit or the driver leaves no room.
class PageSource {
 public:
  // With `wants_chunks`, device memory comes as chunks even where it could be mapped.
  PageSource(Context& context, Kind kind, Ledger& ledger, const Settings& settings,
             ThreadPool& threads, bool wants_chunks);

  Context& context() const { return context_; }
  Kind kind() const { return kind_; }
  Ledger& ledger() const { return ledger_; }

  // Whether it gives pages. If not, giving memory back waits for every running kernel.
  bool is_mapped() const { return is_mapped_; }
  // Whether the addresses stay ours when the context is lost.
  bool outlives_context() const { return is_mapped_ || is_pinned_in_place_; }
  // Whether tools are told of the chunks, so that they can be told of blocks too.
  bool announces_chunks() const {
    return kind_ == GPUMEM_KIND_DEVICE && !is_mapped_ && settings_.get<bool>(Setting::debug);
  }
  // What a share in a setting is a share of.
  size_t whole_bytes() const { return whole_bytes_; }
  size_t limit() const;
  size_t usable_bytes() const { return std::min(limit(), whole_bytes_); }
  // The caller holds the growth mutex.
  size_t reserved() const { return reserved_; }
  bool could_ever_hold(size_t bytes) const;

  // Addresses for pages: `wanted` bytes, or as few as `least` where the system gives no more.
  Span reserve(size_t wanted, size_t least);
  void unreserve(Span range) noexcept;
  bool map(Span page, bool is_shareable = false);
  // It takes no more of the device, so no limit applies, but it is counted like any other page.
  void map_import(Span page, int fd);
  void unmap(Span page) noexcept;
  // A page that moves has two addresses for a while, and is counted once.
  bool map_again(Span page, Address second);
  void unmap_old_address(Span page) noexcept;

  Span allocate_chunk(size_t bytes);
  void free_chunk(Span chunk) noexcept;

  // From now on nothing counts as reserved, and unmap() does nothing. So unmap every page first.
  void on_context_lost() noexcept;

 private:
  template <class Acquire>
  bool within_limit(size_t bytes, Acquire acquire);
  void add_reserved(size_t bytes) noexcept;
  void remove_reserved(size_t bytes) noexcept;
  void trace_reserved() const noexcept;
  Span pin_chunk(size_t bytes);
  Span allocate_plain_chunk(size_t bytes);

  Context& context_;
  const Kind kind_;
  Ledger& ledger_;
  const Settings& settings_;
  ThreadPool& threads_;
  const bool is_mapped_;
  const bool is_pinned_in_place_;
  const size_t whole_bytes_;
  size_t reserved_ = 0;
  bool is_lost_ = false;
  size_t padding_ = 0;  // of each plain chunk, once the driver has failed to align one
  // For each plain chunk, where the driver's allocation starts, which may be a little earlier.
  std::map<Address, Address> allocations_;
};

}  // namespace gpumem::internal
