// What gpumem needs from the operating system: pages, threads, and how much of the machine is ours.
#pragma once

#include <bitset>
#include <functional>
#include <string>

#include "base/bytes.hpp"

namespace gpumem::internal {

// Address space that faults when touched, aligned to a huge page. Zero if there is none.
Address reserve_pages(size_t bytes) noexcept;
// Makes reserved pages usable. They are committed as they are touched.
bool open_pages(Address pages, size_t bytes) noexcept;
// Drops the contents and makes the pages fault again.
void close_pages(Address pages, size_t bytes) noexcept;
void release_pages(Address pages, size_t bytes) noexcept;

void prefer_huge_pages(Address pages, size_t bytes) noexcept;
// Usable huge pages, fit for pinning. Zero if there are none.
Address allocate_pages_to_pin(size_t bytes) noexcept;

enum class Protection : uint8_t { absent, read_only, writable };
// Of any memory of the process. It is slow.
Protection weakest_protection(Span range);

// The machine's memory, or the limit of a container. `filesystem_root` is for tests.
size_t host_memory_bytes(const std::string& filesystem_root = "");
// How much of that the system could still give without swapping.
size_t host_available_bytes(const std::string& filesystem_root = "");

using CpuSet = std::bitset<1024>;
// The CPUs that the process may run on. OpenMP pins the main thread to one of them as it loads, so
// its list of places counts too.
CpuSet process_cpus();
// How many of them it may keep busy, by its control groups' quotas.
unsigned usable_cpus(const CpuSet& allowed, const std::string& filesystem_root = "");

// Runs `body` on a detached thread that takes none of the application's signals, and inherits
// neither its creator's priority nor its pinning. False if no thread is to be had. Without `cpus`
// it may run on those of the process.
bool start_thread(const char* name, std::function<void()> body,
                  const CpuSet* cpus = nullptr) noexcept;

// A pointer for each thread. Unlike a thread_local, it is still there for destructors that run
// after main.
class ThreadKey {
 public:
  // `destroy` gets each thread's pointer as that thread ends.
  explicit ThreadKey(void (*destroy)(void*));
  ThreadKey(const ThreadKey&) = delete;
  ThreadKey& operator=(const ThreadKey&) = delete;
  ~ThreadKey();

  void* get() const;
  void set(void* pointer) const;

 private:
  unsigned key_ = 0;
};

}  // namespace gpumem::internal
