/** @file
 *  Regions, whose memory may leave the device while nobody has a lease on it. */
#ifndef GPUMEM_CPP_REGION_HPP
#define GPUMEM_CPP_REGION_HPP

#include <memory>
#include <utility>

#include "stream.hpp"

namespace gpumem {

/** Options of a new gpumem::region. */
struct region_options {
  int device = GPUMEM_CURRENT_DEVICE; /**< The device's ordinal. */
  int priority = 0;                   /**< Regions of lower priority are evicted first. */
  bool discard = false;               /**< Keep no copy; see lease::contents_lost(). */
  const char* label = nullptr;        /**< If set, the label of its blocks. It is copied. */
};

/** Owns a region. It can be moved, not copied. Once it and its leases are gone, so is the memory of
 *  every block in it. Their owners may still be destroyed afterwards, and blocks from the C API
 *  keep their addresses until they are freed. */
class region {
 public:
  /** A new region on the current device, whose contents are kept. */
  region() : region(region_options{}) {}

  /** A new region with `options`. */
  explicit region(const region_options& options) {
    gpumem_region_options_t raw{};
    raw.struct_size = sizeof raw;
    if (options.device != GPUMEM_CURRENT_DEVICE) raw.on_device = GPUMEM_DEVICE(options.device);
    raw.priority = options.priority;
    raw.label = options.label;
    raw.flags = GPUMEM_REGION_KEEP_ADDRESSES | (options.discard ? GPUMEM_REGION_DISCARD : 0);
    gpumem_region_t created = nullptr;
    detail::require_ok(api().gpumem_region_create(&created, &raw));
    handle_.reset(created, [](gpumem_region_t last) {
      detail::call_quietly(&gpumem_api_t::gpumem_region_destroy, last);
    });
  }

  /** Takes over the region; `other` then has none. */
  region(region&& other) noexcept = default;
  /** Lets go of this region and takes over that of `other`. */
  region& operator=(region&& other) noexcept = default;

  /** The handle, for the C API. */
  gpumem_region_t get() const noexcept { return handle_.get(); }

  /** Waits for its work and moves it off the device. Throws while it has a lease. */
  void evict() const { detail::require_ok(api().gpumem_region_evict(get())); }

  /** Starts bringing it back, for a lease that is soon to come. */
  void prefetch() const { detail::require_ok(api().gpumem_region_prefetch(get())); }

  /** Its figures. */
  GPUMEM_HIDDEN gpumem_region_info_t info() const {
    // Hidden for the same reason as stats().
    gpumem_region_info_t figures{};
    figures.struct_size = sizeof figures;
    detail::require_ok(api().gpumem_region_get_info(&figures, get()));
    return figures;
  }

 private:
  friend class lease;

  std::shared_ptr<gpumem_region_st> handle_;
};

/** What a gpumem::lease allows. */
enum class lease_access {
  read_write, /**< Anything. */
  read_only   /**< No allocation and no write, so that the next eviction copies nothing. */
};

/** Keeps a region on the device, for the work that is queued on one stream while it lives. Pass it
 *  to an owner's constructor to make that owner in the region:
 *
 *      const gpumem::lease lease(submap, stream);
 *      gpumem::buffer<float> points(host_points, lease);
 *
 *  It keeps a gpumem::stream alive. Any other stream must outlive it. */
class lease {
 public:
  /** Acquires `of` on `on`, as gpumem_region_acquire() does. */
  GPUMEM_NODISCARD lease(const region& of, stream_view on,
                         lease_access allowed = lease_access::read_write)
      : stream_(on), alive_(on.ticket_, on.get()) {
    stream_.given_ = true;  // No stream means the legacy one.
    const gpumem_status_t status = allowed == lease_access::read_only
                                       ? api().gpumem_region_acquire_read_only(of.get(), stream_)
                                       : api().gpumem_region_acquire(of.get(), stream_);
    contents_lost_ = status == GPUMEM_CONTENTS_LOST;
    if (!contents_lost_) detail::require_ok(status);
    region_ = of.handle_;
  }

  /** Takes over the acquire; `other` then has none. */
  lease(lease&& other) noexcept = default;
  lease& operator=(lease&&) = delete;

  /** Releases the region without waiting. Inside a capture that fails, and it stays acquired. */
  ~lease() {
    try {
      release();
    } catch (...) {
    }
  }

  /** Releases the region now. Does nothing the second time. */
  void release() {
    if (!region_) return;
    detail::require_ok(api().gpumem_region_release(region_.get(), stream_));
    region_.reset();
  }

  /** Whether the region discards and has been evicted, so that its blocks must be filled again. */
  bool contents_lost() const noexcept { return contents_lost_; }

  /** The stream that it is for. */
  stream_view stream() const noexcept { return stream_; }

  /** The region's handle. Throws once it has been released. */
  gpumem_region_t get() const {
    if (!region_) detail::fail(GPUMEM_ERROR_INVALID_STATE, "gpumem: the lease has been released");
    return region_.get();
  }

 private:
  stream_view stream_;
  detail::stream_hold alive_;
  std::shared_ptr<gpumem_region_st> region_;
  bool contents_lost_ = false;
};

}  // namespace gpumem

#endif
