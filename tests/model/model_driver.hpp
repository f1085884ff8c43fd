// The host back end, plus what only a real device does: graph capture, kernel faults, lost
// contexts, missing features, and calls that fail.
#pragma once

#include <map>
#include <utility>

#include "driver/host/host_driver.hpp"

namespace test {

namespace gm = gpumem::internal;

// A graph. Each task waits for those before it in its branch, and for those of joined branches.
struct Recording {
  struct Node {
    gm::HostStream::Task task;
    std::vector<size_t> after;
  };

  Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Takes turns between the branches, so that two which share memory spoil each other's bytes.
  void replay() const;

  uint64_t id = 0;
  bool is_valid = true;
  std::vector<Node> nodes;
  std::map<gm::Stream, std::vector<size_t>> tips;  // what each branch's next task comes after
  std::vector<std::function<void()>> when_gone;
};

class ModelContext final : public gm::HostContext {
 public:
  using HostContext::HostContext;

  void enqueue(gm::Stream stream, gm::HostStream::Task task) override;
  void begin_capture(gm::Stream stream);
  void share_capture(gm::Stream later, gm::Stream earlier);
  std::shared_ptr<Recording> end_capture(gm::Stream stream);
  void fault() { has_faulted_ = true; }
  void lose();

  void begin_call() override;
  gm::StreamIdentity identify(gm::Stream stream) override;
  bool is_alive() noexcept override { return !is_lost_; }
  void wait_for_all_streams() override;
  void destroy_stream(gm::Stream stream) noexcept override;
  bool is_idle(gm::Stream stream) override;
  void wait_for(gm::Stream stream) override;
  void record(gm::Event event, gm::Stream stream) override;
  uint64_t branch_of(gm::Stream capturing) override;
  void on_graph_gone(gm::Stream capturing, gpumem_stream_callback_t callback, void* data) override;

  void copy_box(const gm::Place& dst, const gm::Place& src, const gm::Extent& extent,
                gm::Direction direction, gm::Stream stream) override;

  void copy_pieces(const gm::PieceList& list, gm::Stream stream) override;

  gm::Address allocate(gm::Kind kind, size_t bytes) override;
  void deallocate(gm::Kind kind, gm::Address memory) noexcept override;
  gm::Address reserve(size_t bytes) override;
  bool map(gm::Address range, size_t bytes, bool shareable) override;
  bool map_again(gm::Address page, size_t bytes, gm::Address second) override;
  gm::Address pin(gm::Address host, size_t bytes) override;
  void unpin(gm::Address host) noexcept override;

  // Plain and pinned memory that has not been given back.
  size_t holdings();

  // How often it has been asked to pin memory, and has launched the kernel for a list of pieces.
  std::atomic<size_t> pins{0};
  std::atomic<size_t> piece_kernels{0};
  // Hears of each copy that is left to the driver's own staging. Set it while no copy runs.
  std::function<void(size_t bytes)> on_pageable_copy;

 private:
  Recording* recording_of(gm::Stream stream);
  void refuse_in_capture(gm::Stream stream);
  gm::Address hold(gm::Address address, gm::Kind kind);
  // Like CUDA, giving plain or pinned memory back waits for the device.
  bool let_go(gm::Address address) noexcept;

  std::atomic<bool> has_faulted_{false};
  std::atomic<bool> is_lost_{false};
  std::atomic<bool> has_ever_captured_{false};
  std::mutex model_mutex_;
  std::map<gm::Stream, std::shared_ptr<Recording>> recordings_;
  std::map<gm::Address, gm::Kind> held_;  // pageable for what is pinned in place
};

class ModelDriver final : public gm::HostDriver {
 public:
  static constexpr int kDevices = 3;
  // It has none of the optional features, and cannot pin memory.
  static constexpr int kPlainDevice = 2;
  static constexpr size_t kDeviceBytes = 8 * gm::GiB;

  explicit ModelDriver(int devices = kDevices) : HostDriver(devices, kDeviceBytes) {}

  void begin_call() override;
  gpumem_device_properties_t properties(int device) override;
  ModelContext& model_of(gm::Stream stream) {
    return static_cast<ModelContext&>(context_of(stream, nullptr));
  }
  ModelContext& model_on(int device) { return static_cast<ModelContext&>(context_on(device)); }

 protected:
  std::unique_ptr<gm::HostContext> make_context(int device) override {
    return std::make_unique<ModelContext>(*this, device);
  }
};

// gpumem runs either straight on the model, or on a stand-in for CUDA that is built on it. Each
// defines these two.
ModelDriver& model();
void validate_books(int device);

// Added to the host's address of pinned memory, on a machine whose kernels know it by another.
constexpr gm::Address kAlias = gm::Address{1} << 55;
// Where the host can reach a range of any kind.
unsigned char* bytes_behind(gm::Address address, size_t bytes);

}  // namespace test
