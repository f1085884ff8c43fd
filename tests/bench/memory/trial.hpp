// One contender's run of an allocation pattern, with the device to itself.
#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "peers/allocators.hpp"
#include "support/device.hpp"

namespace bench {

// What a trial came to. The trial counts the live bytes itself, so that no contender has a say in
// the bound that it is held to.
struct Usage {
  size_t live = 0;
  size_t peak_live = 0;
  Reserved reserved{};
  size_t refusals = 0;
  bool is_cut_short = false;
};

// Passes a pattern's calls on to the contender, and frees what the pattern leaves live.
class Trial final : public Allocator {
 public:
  // `library` is null for a peer. Only a peer ever runs out of time.
  Trial(std::unique_ptr<Allocator> contender, const Library* library);
  ~Trial() override;

  void* allocate(size_t bytes, cudaStream_t stream) override;
  void release(void* ptr, size_t, cudaStream_t stream) override { free(ptr, stream); }
  void wait(cudaStream_t stream) override { contender_->wait(stream); }
  void trim() override { contender_->trim(); }

  // Counts a refusal and gives null, where allocate() would throw.
  void* try_allocate(size_t bytes, cudaStream_t stream);
  // Does nothing with null.
  void free(void* ptr, cudaStream_t stream);

  // A stream that outlives the contender, since PyTorch waits for it when it unmaps memory.
  const Stream& new_stream() { return streams_.emplace_back(); }

  // A long pattern asks this as it goes, and returns when the answer is no.
  bool has_time();

  const Library* library() const { return library_; }
  Usage usage() const;

 private:
  std::deque<Stream> streams_;
  std::unique_ptr<Allocator> contender_;
  const Library* library_;
  double deadline_ns_;

  mutable std::mutex mutex_;  // Guards what follows. Never held in a call to the contender.
  std::unordered_map<void*, size_t> sizes_;
  Usage usage_;
};

}  // namespace bench
