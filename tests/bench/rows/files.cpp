// A file of 2 GiB in the folder for temporary files, to the device and back.
#include <fcntl.h>
#include <gpumem/file.h>
#include <unistd.h>

#include <filesystem>

#include "../../support/descriptor.hpp"
#include "harness/timing.hpp"
#include "peers/allocators.hpp"
#include "rows/rows.hpp"
#include "support/device.hpp"
#include "support/host_arena.hpp"
#include "support/verify.hpp"

namespace bench {
namespace {

constexpr size_t kFileBytes = 2 * GiB;

test::Descriptor opened(int fd) {
  if (fd < 0) throw NotRun("cannot open a temporary file in that way");
  return test::Descriptor(fd);
}

// A file with the contents of a block.
struct FileRig {
  FileRig() {
    scramble(block.data(), {kFileBytes});
    checksum = device_checksum(block.data(), {kFileBytes});
    check(gpumem_write_file(fd, 0, block.data(), kFileBytes, stream));
  }

  template <class Read>
  double time_read(Read read) {
    scramble(block.data(), {kFileBytes});
    const double time = time_ns(read);
    require(device_checksum(block.data(), {kFileBytes}) == checksum, "the file arrived wrong");
    return time;
  }
  double time_gpumem_read(int from) {
    return time_read([&] { check(gpumem_read_file(block.data(), from, 0, kFileBytes, stream)); });
  }
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd); }

  const Stream& stream = thread_stream();
  const Block block{kFileBytes, stream};
  const test::Descriptor fd =
      opened(open(std::filesystem::temp_directory_path().c_str(), O_TMPFILE | O_RDWR, 0600));
  uint64_t checksum = 0;
};

Figures cached_read() {
  need_host_memory(kFileBytes);
  FileRig rig;
  std::vector<Contender> contenders{{"gpumem", [&] { return rig.time_gpumem_read(rig.fd); }}};
  const auto kvikio = reinterpret_cast<decltype(&gpumem_bench_read_file)>(
      load_from_module("kvikio", "gpumem_bench_read_file"));
  for (const unsigned threads : {8U, 12U, 16U}) {
    contenders.push_back({"KvikIO, " + std::to_string(threads) + " threads", nullptr});
    if (!kvikio) continue;
    contenders.back().round = [&, threads] {
      // The first read starts the threads, and pins their buffers.
      kvikio(rig.path().c_str(), rig.block.data(), 256 * MiB, threads);
      return rig.time_read(
          [&] { kvikio(rig.path().c_str(), rig.block.data(), kFileBytes, threads); });
    };
  }
  return interleave(contenders, 0);
}

// The peers only read the disk, and upload nothing.
Figures uncached_read() {
  FileRig rig;
  require(fsync(rig.fd) == 0, "the file could not be written");
  posix_fadvise(rig.fd, 0, 0, POSIX_FADV_DONTNEED);
  const test::Descriptor direct = opened(open(rig.path().c_str(), O_RDONLY | O_DIRECT));
  const auto on_threads_alone = [&](size_t threads, size_t piece) {
    const auto round = [&, threads, piece] {
      char* const window = cold_window(HostMemory::kPinned, threads * piece);
      const auto read_share = [&](size_t thread) {
        return time_ns([&] {
          for (size_t at = thread * piece; at < kFileBytes; at += threads * piece) {
            require(pread(direct, window + thread * piece, piece, static_cast<off_t>(at)) ==
                        static_cast<ssize_t>(piece),
                    "a direct read failed");
          }
        });
      };
      const std::vector<double> times = on_threads(
          threads, [](size_t) {}, read_share);
      return *std::max_element(times.begin(), times.end());
    };
    return Contender{std::to_string(threads) + " threads of " + size_name(piece), round};
  };
  return interleave({{"gpumem", [&] { return rig.time_gpumem_read(direct); }},
                     on_threads_alone(4, 4 * MiB),
                     on_threads_alone(16, MiB)},
                    0);
}

Figures write_new_file() {
  need_host_memory(2 * kFileBytes);
  FileRig rig;
  const auto timed = [&](auto write_it) {
    return [&rig, write_it] {
      require(ftruncate(rig.fd, 0) == 0, "the file could not be emptied");
      const double time = time_ns(write_it);
      rig.time_gpumem_read(rig.fd);
      return time;
    };
  };
  const auto with_gpumem = [&] {
    check(gpumem_write_file(rig.fd, 0, rig.block.data(), kFileBytes, rig.stream));
  };
  const auto with_cuda = [&] {
    const std::unique_ptr<char[]> host(new char[kFileBytes]);
    check(cudaMemcpy(host.get(), rig.block.data(), kFileBytes, cudaMemcpyDeviceToHost));
    for (size_t at = 0; at < kFileBytes; at += GiB) {
      require(pwrite(rig.fd, &host[at], GiB, static_cast<off_t>(at)) == static_cast<ssize_t>(GiB),
              "a write failed");
    }
  };
  return interleave({{"gpumem", timed(with_gpumem)}, {"cudaMemcpy and write", timed(with_cuda)}},
                    0);
}

}  // namespace

void add_file_rows(Rows& rows) {
  rows.push_back({"file/cached", speed_up(1.1), cached_read, Unit::kNanoseconds, kFileBytes, true});
  rows.push_back(
      {"file/uncached", speed_up(0.9), uncached_read, Unit::kNanoseconds, kFileBytes, true});
  rows.push_back({"file/write", speed_up(3), write_new_file, Unit::kNanoseconds, kFileBytes, true});
}

}  // namespace bench
