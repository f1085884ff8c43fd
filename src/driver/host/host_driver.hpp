// The host back end: devices made of host memory and threads, for machines without a GPU.
#pragma once

#include <atomic>
#include <set>

#include "driver/host/host_context.hpp"

namespace gpumem::internal {

class HostDriver : public Driver {
 public:
  // `fallbacks` says why it stands in for a GPU, if it was not asked for by name.
  HostDriver(int devices, size_t device_bytes, std::string fallbacks = "");

  int device_count() const override { return static_cast<int>(current_.size()); }
  gpumem_device_properties_t properties(int device) override;
  int current_device() override;
  void select_device(int device) override;
  Address selection() override { return static_cast<Address>(current_device()); }
  void restore_selection(Address saved) override { select_device(static_cast<int>(saved)); }
  void enable_peer_access(int device, int peer) override;
  bool has_peer_access(int device, int peer) override;
  HostContext& context_on(int device) override;
  HostContext& context_of(Stream stream, Context* home) override;
  StreamIdentity identify(Stream stream, Context* home) override;
  bool is_executing(Stream stream) override;
  PointerFacts describe(Address address) override;
  Address host_address(Address address) override;
  bool is_complete(Event event) override;
  void wait_for(Event event) override;
  float elapsed_ms(Event start, Event end) override;

  // Runs first in every call that can fail. Like CUDA, it refuses calls from a stream callback.
  virtual void begin_call();

  HostMemory& memory() { return memory_; }
  HostHandles& handles() { return handles_; }

 protected:
  virtual std::unique_ptr<HostContext> make_context(int device);

 private:
  const std::string fallbacks_;
  HostMemory memory_;
  HostHandles handles_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HostContext>> contexts_;
  std::vector<std::atomic<HostContext*>> current_;
  std::set<std::pair<int, int>> peers_;
};

}  // namespace gpumem::internal
