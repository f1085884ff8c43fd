// KvikIO's parallel read of a file into device memory.
#include <kvikio/defaults.hpp>
#include <kvikio/file_handle.hpp>

#include "peers/allocator.hpp"

void bench::gpumem_bench_read_file(const char* path, void* dst, size_t bytes, unsigned threads) {
  if (kvikio::defaults::thread_pool_nthreads() != threads)
    kvikio::defaults::set_thread_pool_nthreads(threads);
  kvikio::FileHandle file(path, "r");
  if (file.pread(dst, bytes).get() != bytes) throw std::runtime_error("KvikIO read too little");
}
