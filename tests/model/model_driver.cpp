#include "model/model_driver.hpp"

#include "model/failures.hpp"

#ifndef _WIN32
#include <sys/mman.h>
#endif

namespace test {
namespace {

// Unlike on the host back end, both addresses of a page show the same bytes, so that an early reuse
// is noticed. Windows cannot give part of a reservation a second address.
#ifdef _WIN32
bool allow_aliases(void* /*page*/, size_t /*bytes*/) { return true; }
bool add_alias(void* /*page*/, size_t /*bytes*/, void* /*second*/) { return true; }
#else
bool allow_aliases(void* page, size_t bytes) {
  constexpr int kFlags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  return mmap(page, bytes, PROT_READ | PROT_WRITE, kFlags, -1, 0) != MAP_FAILED;
}
bool add_alias(void* page, size_t bytes, void* second) {
  return mremap(page, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, second) != MAP_FAILED;
}
#endif

}  // namespace

Recording::~Recording() {
  for (const auto& callback : when_gone) callback();
}

void Recording::replay() const {
  std::vector<size_t> depths;
  std::multimap<size_t, const Node*> by_depth;
  for (const Node& node : nodes) {
    size_t depth = 0;
    for (const size_t earlier : node.after) depth = std::max(depth, depths[earlier] + 1);
    depths.push_back(depth);
    by_depth.emplace(depth, &node);
  }
  for (const auto& [depth, node] : by_depth) node->task();
}

Recording* ModelContext::recording_of(gm::Stream stream) {
  if (!has_ever_captured_) return nullptr;
  const std::lock_guard lock(model_mutex_);
  const auto found = recordings_.find(stream);
  return found == recordings_.end() ? nullptr : found->second.get();
}

void ModelContext::enqueue(gm::Stream stream, gm::HostStream::Task task) {
  if (Recording* const recording = recording_of(stream)) {
    std::vector<size_t> next{recording->nodes.size()};
    std::vector<size_t>& tips = recording->tips[stream];
    recording->nodes.push_back({std::move(task), tips});
    tips.swap(next);
  } else {
    HostContext::enqueue(stream, std::move(task));
  }
}

void ModelContext::begin_capture(gm::Stream stream) {
  static std::atomic<uint64_t> last_id{0};
  has_ever_captured_ = true;
  const std::lock_guard lock(model_mutex_);
  (recordings_[stream] = std::make_shared<Recording>())->id = ++last_id;
}

void ModelContext::share_capture(gm::Stream later, gm::Stream earlier) {
  const std::lock_guard lock(model_mutex_);
  auto& tips = (recordings_[later] = recordings_.at(earlier))->tips;
  for (const size_t tip : tips[earlier]) tips[later].push_back(tip);
}

// As in CUDA, that may happen in mid-capture, and a new stream may get the handle.
void ModelContext::destroy_stream(gm::Stream stream) noexcept {
  {
    const std::lock_guard lock(model_mutex_);
    if (const auto branch = recordings_.extract(stream)) branch.mapped()->tips.erase(stream);
  }
  HostContext::destroy_stream(stream);
}

std::shared_ptr<Recording> ModelContext::end_capture(gm::Stream stream) {
  const std::lock_guard lock(model_mutex_);
  const std::shared_ptr<Recording> recording = recordings_.at(stream);
  for (auto branch = recordings_.begin(); branch != recordings_.end();)
    branch = branch->second == recording ? recordings_.erase(branch) : std::next(branch);
  return recording->is_valid ? recording : nullptr;
}

void ModelContext::refuse_in_capture(gm::Stream stream) {
  if (Recording* const recording = recording_of(stream)) {
    recording->is_valid = false;
    gm::fail(GPUMEM_ERROR_INVALID_STATE, "that ended a capture");
  }
}

void ModelContext::lose() {
  HostContext::wait_for_all_streams();
  is_lost_ = true;
  const std::lock_guard lock(model_mutex_);
  for (const auto& [address, kind] : std::exchange(held_, {})) {
    kind == GPUMEM_KIND_PAGEABLE ? HostContext::unpin(address)
                                 : HostContext::deallocate(kind, address);
  }
}

void ModelContext::begin_call() {
  if (has_faulted_ || is_lost_) gm::fail(GPUMEM_ERROR_DEVICE_LOST, "the device is lost");
  HostContext::begin_call();
}

gm::StreamIdentity ModelContext::identify(gm::Stream stream) {
  const gm::StreamIdentity identity = HostContext::identify(stream);
  const Recording* const recording = recording_of(stream);
  if (!recording) return identity;
  return {recording->id, recording->is_valid ? gm::Capture::active : gm::Capture::adjacent};
}

void ModelContext::wait_for_all_streams() {
  if (has_ever_captured_) {
    const std::lock_guard lock(model_mutex_);
    for (const auto& [stream, recording] : recordings_) recording->is_valid = false;
  }
  HostContext::wait_for_all_streams();
}

bool ModelContext::is_idle(gm::Stream stream) {
  refuse_in_capture(stream);
  return HostContext::is_idle(stream);
}

void ModelContext::wait_for(gm::Stream stream) {
  refuse_in_capture(stream);
  HostContext::wait_for(stream);
  if (has_faulted_) begin_call();
}

void ModelContext::record(gm::Event event, gm::Stream stream) {
  refuse_in_capture(stream);
  HostContext::record(event, stream);
}

uint64_t ModelContext::branch_of(gm::Stream capturing) {
  return device() == ModelDriver::kPlainDevice ? 0 : HostContext::identify(capturing).id;
}

void ModelContext::on_graph_gone(gm::Stream capturing, gpumem_stream_callback_t callback,
                                 void* data) {
  begin_call();
  recording_of(capturing)->when_gone.emplace_back([=] { callback(data); });
}

// Without peer access only CUDA's peer copy crosses devices, and a graph cannot hold that one.
void ModelContext::copy_box(const gm::Place& dst, const gm::Place& src, const gm::Extent& extent,
                            gm::Direction direction, gm::Stream stream) {
  const bool is_peer_copy = direction == GPUMEM_D2D && (dst.owner || src.owner);
  if (is_peer_copy) refuse_in_capture(stream);
  for (const gm::Place& side : {dst, src}) {
    const gm::PointerFacts facts = model().memory().describe(side.address);
    if (facts.kind == GPUMEM_KIND_PAGEABLE && on_pageable_copy)
      on_pageable_copy(extent.width * extent.height * extent.depth);
    if (direction != GPUMEM_D2D || facts.kind != GPUMEM_KIND_DEVICE) continue;
    const int named = side.owner ? side.owner->device() : device();
    if (named != facts.device && (is_peer_copy || !model().has_peer_access(named, facts.device)))
      gm::fail(GPUMEM_ERROR_SYSTEM, "the copy names the wrong device");
  }
  HostContext::copy_box(dst, src, extent, direction, stream);
}

void ModelContext::copy_pieces(const gm::PieceList& list, gm::Stream stream) {
  ++piece_kernels;
  HostContext::copy_pieces(list, stream);
}

gm::Address ModelContext::hold(gm::Address address, gm::Kind kind) {
  const Unfailing bookkeeping;
  const std::lock_guard lock(model_mutex_);
  if (address) held_[address] = kind;
  return address;
}

bool ModelContext::let_go(gm::Address address) noexcept {
  const Unfailing bookkeeping;
  if (!has_faulted_ && !is_lost_) wait_sparing_captures();
  const std::lock_guard lock(model_mutex_);
  return held_.erase(address);
}

size_t ModelContext::holdings() {
  const std::lock_guard lock(model_mutex_);
  return held_.size();
}

gm::Address ModelContext::allocate(gm::Kind kind, size_t bytes) {
  return should_fail(Failure::driver_memory) ? 0 : hold(HostContext::allocate(kind, bytes), kind);
}

void ModelContext::deallocate(gm::Kind kind, gm::Address memory) noexcept {
  if (let_go(memory)) HostContext::deallocate(kind, memory);
}

gm::Address ModelContext::reserve(size_t bytes) {
  return should_fail(Failure::driver_memory) ? 0 : HostContext::reserve(bytes);
}

bool ModelContext::map(gm::Address range, size_t bytes, bool shareable) {
  if (should_fail(Failure::driver_memory) || !HostContext::map(range, bytes, shareable))
    return false;
  return shareable || allow_aliases(bytes_behind(range, bytes), bytes);
}

bool ModelContext::map_again(gm::Address page, size_t bytes, gm::Address second) {
  return !should_fail(Failure::driver_memory) && HostContext::map_again(page, bytes, second) &&
         add_alias(bytes_behind(page, bytes), bytes, bytes_behind(second, bytes));
}

gm::Address ModelContext::pin(gm::Address host, size_t bytes) {
  ++pins;
  if (device() == ModelDriver::kPlainDevice) gm::fail(GPUMEM_ERROR_SYSTEM, "it cannot pin");
  return should_fail(Failure::driver_memory)
             ? 0
             : hold(HostContext::pin(host, bytes), GPUMEM_KIND_PAGEABLE);
}

void ModelContext::unpin(gm::Address host) noexcept {
  if (let_go(host)) HostContext::unpin(host);
}

void ModelDriver::begin_call() {
  if (should_fail(Failure::driver_call)) gm::fail(GPUMEM_ERROR_SYSTEM, "an injected failure");
  HostDriver::begin_call();
}

gpumem_device_properties_t ModelDriver::properties(int device) {
  gpumem_device_properties_t facts = HostDriver::properties(device);
  if (device == kPlainDevice) facts.features = 0;
  return facts;
}

unsigned char* bytes_behind(gm::Address address, size_t bytes) {
  gm::Kind kind{};
  return reinterpret_cast<unsigned char*>(
      model().memory().bytes_of(address & ~kAlias, bytes, kind));
}

}  // namespace test
