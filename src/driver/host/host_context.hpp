// One device of the host back end.
#pragma once

#include "driver/host/host_handles.hpp"
#include "driver/host/host_memory.hpp"
#include "os/os.hpp"

namespace gpumem::internal {

class HostDriver;

class HostContext : public Context {
 public:
  HostContext(HostDriver& driver, int device);

  // Runs first in every call that can fail.
  virtual void begin_call();
  virtual StreamIdentity identify(Stream stream);

  bool is_alive() noexcept override { return true; }
  MemoryInfo memory_info() override;
  void wait_for_all_streams() override;
  void wait_sparing_captures() override;

  Address allocate(Kind kind, size_t bytes) override;
  void deallocate(Kind kind, Address memory) noexcept override;
  Address reserve(size_t bytes) override;
  void unreserve(Address range, size_t bytes) noexcept override;
  bool map(Address range, size_t bytes, bool shareable) override;
  bool map_again(Address page, size_t bytes, Address second) override;
  void map_import(Address range, size_t bytes, int fd) override;
  void unmap(Address range, size_t bytes) noexcept override;
  int export_mapping(Address range) override;
  Address pin(Address host, size_t bytes) override;
  void unpin(Address host) noexcept override;
  void prefetch(Address managed, size_t bytes, int device, Stream stream) override;
  void advise(Address managed, size_t bytes, gpumem_advice_t advice, int device) override;

  Stream create_stream(int priority) override;
  void destroy_stream(Stream stream) noexcept override;
  bool is_idle(Stream stream) override;
  void wait_for(Stream stream) override;
  void drain(Stream stream) noexcept override;
  void add_callback(Stream stream, gpumem_stream_callback_t callback, void* data) override;
  void on_graph_gone(Stream capturing, gpumem_stream_callback_t callback, void* data) override;
  Event create_event(bool timed) override;
  void destroy_event(Event event) noexcept override;
  void record(Event event, Stream stream) override;
  void order_after(Stream stream, Event event) override;

  void copy(const Place& dst, const Place& src, size_t bytes, Direction direction,
            Stream stream) override;
  void copy_box(const Place& dst, const Place& src, const Extent& extent, Direction direction,
                Stream stream) override;
  void copy_pieces(const PieceList& list, Stream stream) override;
  void fill(Address dst, const Pattern& pattern, size_t bytes, Stream stream) override;

 protected:
  // All of a stream's work passes through here.
  virtual void enqueue(Stream stream, HostStream::Task task);

 private:
  struct Member {
    std::shared_ptr<HostStream> stream;
    bool is_per_thread;
  };

  std::shared_ptr<HostStream> new_stream(bool is_per_thread);
  std::shared_ptr<HostStream> resolve(Stream stream);
  std::vector<Ticket> tails(bool per_thread_only);
  // The default streams order themselves against each other, as in CUDA.
  std::vector<Ticket> implied_by(Stream stream);
  Ticket tail(Stream stream);

  HostDriver& driver_;
  HostMemory& memory_;
  std::mutex mutex_;
  // A destroyed stream stays listed until it is seen, under both locks, to have finished. Only that
  // orders its work before a later wait for all streams.
  std::vector<Member> members_;
  const std::shared_ptr<HostStream> legacy_;
  ThreadKey per_thread_;
};

}  // namespace gpumem::internal
