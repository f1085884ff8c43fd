// gpumem and the allocators that it is compared with.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "peers/allocator.hpp"
#include "support/library.hpp"

namespace bench {

constexpr const char* kBlocking = "cudaMalloc";
constexpr const char* kKeepAll = "keep-all";

struct NamedAllocator {
  std::string name;
  std::unique_ptr<Allocator> allocator;  // Null for an absent peer.
};

// A cap on reserved memory. At the cap, `make_room`, if set, frees something or returns false.
struct Limit {
  size_t bytes = 0;  // Zero for none.
  std::function<bool()> make_room = {};
};

// The calls through which gpumem allocates and frees.
enum class Calls {
  kPlain,         // gpumem_malloc and gpumem_free.
  kDeferredFree,  // gpumem_malloc and gpumem_free_deferred.
  kAnyStream,     // gpumem_malloc_sync and gpumem_free_deferred.
  kOwnStream,     // As kPlain, on a stream from gpumem_stream_create in place of the one given.
  kRequest,       // gpumem_malloc_ex with its defaults, and gpumem_free.
  kTorchRequest,  // The same as PyTorch needs it: the device is named, and the alignment is 512.
};

std::unique_ptr<Allocator> make_gpumem_allocator(const Library& library = tested_library(),
                                                 Calls calls = Calls::kPlain,
                                                 const Limit& limit = {});
std::unique_ptr<Allocator> make_blocking_allocator();
std::unique_ptr<Allocator> make_keep_all_allocator(const Limit& limit = {});
std::unique_ptr<Allocator> make_cub_allocator();

// A function of an optional peer's module, or null if that module was not built.
void* load_from_module(const std::string& module, const char* function);

// An allocator from an optional peer's module, or null if that module was not built.
std::unique_ptr<Allocator> load_allocator(const std::string& module, const char* variant,
                                          size_t bytes = 0);

// One allocator for each of libraries().
std::vector<NamedAllocator> gpumem_allocators(Calls calls);

// Those, followed by a new instance of every peer.
std::vector<NamedAllocator> with_peers(Calls calls = Calls::kPlain);

}  // namespace bench
