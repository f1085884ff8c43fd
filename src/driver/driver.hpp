// The one interface to a device. Calls throw Error; those that take memory report a lack of it
// by their result instead. Those that give something back cannot fail.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/bytes.hpp"
#include "base/settings.hpp"
#include "driver/piece.hpp"
#include "gpumem/residency.h"
#include "gpumem/transfer.h"

namespace gpumem::internal {

using Stream = gpumem_stream_t;
using Event = gpumem_event_t;
using Kind = gpumem_kind_t;
using Direction = gpumem_direction_t;

// For a copy between any two kinds of memory that the driver knows.
constexpr Direction kAnyDirection = 0;

// CUDA's three handles that name a stream only together with a context.
inline bool is_default(Stream stream) {
  return address_of(stream) <= address_of(GPUMEM_STREAM_PER_THREAD);
}

enum class Capture : uint8_t {
  none,
  active,
  // Neither usable nor capturing: the legacy stream while a stream that it synchronises with
  // captures, or a stream whose capture has failed. It has no id.
  adjacent
};

struct StreamIdentity {
  uint64_t id;  // of the stream, or in a capture of the capture; never zero, never reused
  Capture capture;
};

class Context;

struct PointerFacts {
  Kind kind = GPUMEM_KIND_PAGEABLE;
  int device = GPUMEM_HOST;
  Address begin = 0;  // the allocation or registration around the pointer
  size_t bytes = 0;
  Address device_address = 0;  // of the pointer itself
};

struct MemoryInfo {
  size_t free;
  size_t total;
};

// One side of a copy. Pitches are ignored by flat copies.
struct Place {
  Address address;
  size_t pitch = 0;
  size_t slice_pitch = 0;
  Context* owner = nullptr;  // set for device memory of a context other than the stream's
};

struct Extent {
  size_t width;
  size_t height;
  size_t depth;
};

// From a box's first byte to past its last.
inline size_t span_of(const Place& place, const Extent& extent) {
  return (extent.depth - 1) * place.slice_pitch + (extent.height - 1) * place.pitch + extent.width;
}

// Pieces for one kernel, which hold the addresses that kernels use. The list is in pinned memory,
// and must last until the kernel has run.
struct PieceList {
  const Piece* on_host;
  Address on_device;
  size_t count;
  size_t bytes;  // of all the pieces
};

// Shorter patterns are repeated to this length.
using Pattern = std::array<unsigned char, 16>;

// One device as seen through one CUDA context. The object outlives the context. Calls work on any
// thread, leave its current context alone, and disturb no capture unless they wait for the device.
class Context {
 public:
  Context(int device, const gpumem_device_properties_t& properties)
      : device_(device), properties_(properties) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  int device() const { return device_; }
  const gpumem_device_properties_t& properties() const { return properties_; }
  bool has(gpumem_feature feature) const { return properties_.features & feature; }

  // False once its owner has destroyed or reset the context.
  virtual bool is_alive() noexcept = 0;
  // Whether kernels here can use memory on this device or a peer that another context may own.
  virtual bool can_address(Address /*memory*/) { return true; }
  virtual MemoryInfo memory_info() = 0;
  virtual void wait_for_all_streams() = 0;
  // The same wait, in a way that leaves other threads' captures alone where the driver has one.
  virtual void wait_sparing_captures() = 0;
  // Whether it has one, so that even a capturing thread may wait.
  virtual bool can_spare_captures() { return true; }

  // Memory of any kind. It dies with the context, and giving it back waits for the device.
  virtual Address allocate(Kind kind, size_t bytes) = 0;
  virtual void deallocate(Kind kind, Address memory) noexcept = 0;

  // Tells a memory checker, if one is attached, which bytes of allocate()'s device memory are in
  // blocks. It then reports a kernel that touches any others.
  virtual void announce_segment(Address /*begin*/, size_t /*bytes*/) {}
  virtual void retract_segment(Address /*begin*/) noexcept {}
  virtual void announce_block(Address /*begin*/, size_t /*bytes*/) {}
  virtual void retract_block(Address /*begin*/) noexcept {}

  // Virtual memory, in multiples of kHugePage. It outlives the context, and nothing here waits.
  virtual Address reserve(size_t bytes) = 0;
  virtual void unreserve(Address range, size_t bytes) noexcept = 0;
  virtual bool map(Address range, size_t bytes, bool shareable) = 0;
  // Gives the page at `page` a second address, where its contents are undefined. It takes no more
  // memory, and goes back once both addresses are unmapped.
  virtual bool map_again(Address page, size_t bytes, Address second) = 0;
  virtual void map_import(Address range, size_t bytes, int fd) = 0;
  virtual void unmap(Address range, size_t bytes) noexcept = 0;
  virtual int export_mapping(Address range) = 0;

  // Whether pin() works, and leaves kernels the host's address.
  virtual bool pins_in_place() const { return true; }
  // Returns the address that kernels use. Unpinning waits for the device.
  virtual Address pin(Address host, size_t bytes) = 0;
  virtual void unpin(Address host) noexcept = 0;
  virtual void prefetch(Address managed, size_t bytes, int device, Stream stream) = 0;
  virtual void advise(Address managed, size_t bytes, gpumem_advice_t advice, int device) = 0;

  virtual Stream create_stream(int priority) = 0;
  virtual void destroy_stream(Stream stream) noexcept = 0;
  virtual bool is_idle(Stream stream) = 0;
  virtual void wait_for(Stream stream) = 0;
  // The wait of a failing call, whose queued work must not outlive the memory that it touches.
  virtual void drain(Stream stream) noexcept = 0;
  virtual void add_callback(Stream stream, gpumem_stream_callback_t callback, void* data) = 0;
  // Tells a capturing stream from the capture's others, even from one that had its handle before.
  // Zero if it cannot.
  virtual uint64_t branch_of(Stream /*capturing*/) { return 0; }
  // Calls back once the graph being captured, its executables and their launches are gone.
  virtual void on_graph_gone(Stream capturing, gpumem_stream_callback_t callback, void* data) = 0;

  virtual Event create_event(bool timed) = 0;
  virtual void destroy_event(Event event) noexcept = 0;
  virtual void record(Event event, Stream stream) = 0;
  virtual void order_after(Stream stream, Event event) = 0;

  // A pageable source has been read on return. A pageable destination needs a wait.
  virtual void copy(const Place& dst, const Place& src, size_t bytes, Direction direction,
                    Stream stream) = 0;
  virtual void copy_box(const Place& dst, const Place& src, const Extent& extent,
                        Direction direction, Stream stream) = 0;
  // Copies in no set order, with one call where the driver has one. The sources are all pageable,
  // or none is; no destination is.
  virtual void copy_list(const Piece* list, size_t count, Direction direction, bool /*is_pageable*/,
                         Stream stream) {
    for (size_t i = 0; i < count; ++i)
      copy({list[i].dst}, {list[i].src}, list[i].bytes, direction, stream);
  }
  virtual void copy_pieces(const PieceList& list, Stream stream) = 0;
  virtual void fill(Address dst, const Pattern& pattern, size_t bytes, Stream stream) = 0;

 private:
  const int device_;
  const gpumem_device_properties_t properties_;
};

class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  virtual int device_count() const = 0;
  virtual gpumem_device_properties_t properties(int device) = 0;
  virtual int current_device() = 0;
  virtual void select_device(int device) = 0;
  // What the thread has current, which may be no context or one of the application's own.
  virtual Address selection() = 0;
  virtual void restore_selection(Address saved) = 0;
  virtual void enable_peer_access(int device, int peer) = 0;
  virtual bool has_peer_access(int device, int peer) = 0;

  // The current context if it is on `device`, else the device's primary one.
  virtual Context& context_on(int device) = 0;
  // A default stream is taken on the device of `home`, or without one on the current device.
  virtual Context& context_of(Stream stream, Context* home) = 0;
  // All that a warm allocation asks. It takes no lock, here or in the driver.
  virtual StreamIdentity identify(Stream stream, Context* home) = 0;
  // Half of that, for a stream whose id is known. False also if the stream cannot be asked.
  virtual bool is_executing(Stream stream) = 0;

  // Slow when threads compete.
  virtual PointerFacts describe(Address address) = 0;
  // Where the host reaches what a kernel would at `address`. A stream callback may ask.
  virtual Address host_address(Address address) = 0;

  virtual bool is_complete(Event event) = 0;
  virtual void wait_for(Event event) = 0;
  virtual float elapsed_ms(Event start, Event end) = 0;
};

// Fails, naming the cause, unless all of the range is memory that the process may write.
void require_pinnable(Span range);

// The back end that the settings choose.
std::unique_ptr<Driver> open_driver(const Settings& settings);

}  // namespace gpumem::internal
