// Who holds what: the labelled blocks, and each label's figures.
#pragma once

#include <map>
#include <mutex>
#include <set>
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
  // One pool's accounts by size. Only an out-of-memory message updates it, and only for the
  // accounts that have changed, so that many failures among many labels take linear time.
  struct Ranking {
    std::set<std::pair<size_t, LabelId>, std::greater<>> holders;
    size_t bytes = 0;
    uint64_t blocks = 0;
  };
  struct alignas(kCacheLine) Account {
    gpumem_label_stats_t read();

    LabelId label = 0;
    Ranking* ranking = nullptr;
    SpinLock lock;
    gpumem_label_stats_t figures{};
    bool has_changed = false;  // since it was last ranked
    Account* next_changed = nullptr;
    // As they were then. These are under mutex_.
    size_t ranked_bytes = 0;
    uint64_t ranked_blocks = 0;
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
  void change(Account& account, size_t old_bytes, size_t new_bytes, int blocks);
  void rank_changed();
  Shard& shard_of(Address block);

  Shard shards_[1U << kShardBits];
  std::mutex mutex_;
  std::map<Key, Account> accounts_;
  std::map<std::pair<int, Kind>, Ranking> rankings_;
  std::atomic<Account*> changed_{nullptr};
};

// Only once a label has been used.
Holdings& holdings();

// Null if the block has no label.
const char* label_of_block(Address block);
// ', labelled "mesh"', or nothing for null.
std::string labelled(const char* label);

}  // namespace gpumem::internal
