// Who holds what: the labelled blocks, and each label's figures.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "base/spin_lock.hpp"
#include "gpumem/debug.h"
#include "trace/labels.hpp"

namespace gpumem::internal {

class Holdings {
 public:
  // A block for which the host has no memory left goes uncounted.
  void add(const trace::Event& allocation) noexcept;
  void resize(Address block, size_t bytes) noexcept;
  LabelId remove(Address block) noexcept;
  LabelId label_of(Address block);

  gpumem_label_stats_t stats(LabelId label, Kind kind, int device);
  void reset_peaks(int device);
  // For the out-of-memory message; empty if no labelled block is live.
  std::string largest_holders(Kind kind, int device, size_t live_bytes);

 private:
  struct Key {
    bool operator<(const Key& other) const {
      return std::tie(device, kind, label) < std::tie(other.device, other.kind, other.label);
    }
    int device;
    Kind kind;
    LabelId label;
  };
  struct alignas(kCacheLine) Account {
    void change(size_t old_bytes, size_t new_bytes, int blocks);
    gpumem_label_stats_t read();

    LabelId label = 0;
    SpinLock lock;
    gpumem_label_stats_t figures{};
  };
  struct Held {
    Account* account;
    size_t bytes;
  };
  struct alignas(kCacheLine) Shard {
    SpinLock lock;
    std::unordered_map<Address, Held> blocks;
  };
  static constexpr unsigned kShardBits = 8;

  Account& account_for(Key key);
  Shard& shard_of(Address block);

  Shard shards_[1U << kShardBits];
  std::mutex mutex_;
  std::map<Key, Account> accounts_;
};

// Only once a label has been used.
Holdings& holdings();

}  // namespace gpumem::internal
