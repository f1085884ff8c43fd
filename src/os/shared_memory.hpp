// Memory that processes share through a file descriptor.
#pragma once

#include "base/bytes.hpp"

namespace gpumem::internal {

// Without it, none of the rest is called.
extern const bool kSharesByDescriptor;

int create_shared_memory(size_t bytes);
// Zero unless `fd` is from create_shared_memory().
size_t shared_memory_bytes(int fd);
// In place of reserved pages.
bool map_shared_memory(Address pages, size_t bytes, int fd) noexcept;

int duplicate_descriptor(int fd);
void close_descriptor(int fd) noexcept;
void close_on_exec(int fd) noexcept;
// Fails, naming the limit, if the process can open no more files.
void require_spare_descriptor();

}  // namespace gpumem::internal
