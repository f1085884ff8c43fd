#include "memory/trial.hpp"

#include "harness/timing.hpp"

namespace bench {
namespace {

// The peers are only shown, not judged, and some would spend half a minute on one pattern.
constexpr double kPeerBudget = 1000 * kMillisecond;

// As gpumem's statistics count a block.
size_t live_size(size_t bytes) { return round_up(bytes, 256); }

}  // namespace

Trial::Trial(std::unique_ptr<Allocator> contender, const Library* library)
    : contender_(std::move(contender)),
      library_(library),
      deadline_ns_(now_ns() + with_effort({0, kPeerBudget}).budget_ns) {}

// A free that fails here ends the program: the figures of later rows would be void.
Trial::~Trial() {
  cudaDeviceSynchronize();
  for (const auto& [ptr, bytes] : sizes_) contender_->release(ptr, bytes, nullptr);
}

void* Trial::allocate(size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return nullptr;
  void* ptr = contender_->allocate(bytes, stream);
  const std::lock_guard lock(mutex_);
  require(sizes_.emplace(ptr, bytes).second, "a live block was handed out again");
  usage_.live += live_size(bytes);
  usage_.peak_live = std::max(usage_.peak_live, usage_.live);
  return ptr;
}

void* Trial::try_allocate(size_t bytes, cudaStream_t stream) {
  try {
    return allocate(bytes, stream);
  } catch (const Refused&) {
    const std::lock_guard lock(mutex_);
    ++usage_.refusals;
    return nullptr;
  }
}

void Trial::free(void* ptr, cudaStream_t stream) {
  if (ptr == nullptr) return;
  std::unique_lock lock(mutex_);
  const size_t bytes = sizes_.at(ptr);
  sizes_.erase(ptr);
  usage_.live -= live_size(bytes);
  lock.unlock();
  contender_->release(ptr, bytes, stream);
}

bool Trial::has_time() {
  if (library_ != nullptr || now_ns() < deadline_ns_) return true;
  const std::lock_guard lock(mutex_);
  usage_.is_cut_short = true;
  return false;
}

Usage Trial::usage() const {
  const Reserved reserved = contender_->reserved().value_or(Reserved{});
  const std::lock_guard lock(mutex_);
  Usage usage = usage_;
  usage.reserved = reserved;
  return usage;
}

}  // namespace bench
