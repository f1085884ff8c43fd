// The library's one state, made at the first call that needs a device and never destroyed, so that
// exit may come in any order.
#pragma once

#include "debug/watched_allocator.hpp"
#include "heap/streams.hpp"
#include "residency/regions.hpp"
#include "residency/residency.hpp"
#include "transfer/transfers.hpp"

namespace gpumem::internal {

struct Runtime {
  Runtime(std::unique_ptr<Driver> its_driver, const Settings& settings, const CpuSet& cpus);

  const std::unique_ptr<Driver> driver;
  ThreadPool threads;
  Directory directory;
  WatchedAllocator allocator;
  Streams streams;
  Transfers transfers;
  Residency residency;
  Regions regions;
};

// Null before the start, and in the child of a fork.
extern std::atomic<Runtime*> running;

Runtime& start_runtime();
// For a driver that no setting names.
Runtime& start_runtime(std::unique_ptr<Driver> driver);

inline Runtime& runtime() {
  Runtime* const started = running.load(std::memory_order_acquire);
  return started ? *started : start_runtime();
}

// Whether this process is a fork of one that had started gpumem.
bool is_forked_child();
void refuse_if_forked();

void set_setting(const char* name, const char* value);
std::string get_setting(const char* name);

}  // namespace gpumem::internal
