// Files to the device and back: at any offset, in stream order, and with every failure named.
#include <fcntl.h>
#include <gpumem/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "support/descriptor.hpp"
#include "support/own_region.hpp"

using namespace test;

namespace {

// A file with no name, in a folder that is more likely than /tmp to allow direct I/O.
struct TemporaryFile {
  explicit TemporaryFile(const Bytes& first) {
    REQUIRE(pwrite(fd, first.data(), first.size(), 0) == static_cast<ssize_t>(first.size()));
  }
  Descriptor opened(int flags) const {
    const int again = open(("/proc/self/fd/" + std::to_string(fd)).c_str(), flags);
    if (again < 0 && flags & O_DIRECT) SKIP("this file system has no direct I/O");
    return Descriptor(again);
  }
  Bytes contents() const {
    Bytes all(static_cast<size_t>(lseek(fd, 0, SEEK_END)));
    REQUIRE(pread(fd, all.data(), all.size(), 0) == static_cast<ssize_t>(all.size()));
    return all;
  }

  const Descriptor fd{open(".", O_TMPFILE | O_RDWR, 0600)};
};

Bytes part_of(const Bytes& whole, size_t offset, size_t bytes) {
  return {whole.data() + offset, whole.data() + offset + bytes};
}

size_t bytes_done() {
  const std::string message = gpumem_last_error();
  return std::stoull(message.substr(message.rfind("; ") + 2));
}

}  // namespace

CONTRACT_TEST("a file is read and written at any offset and size", "[file]") {
  const int flags = GENERATE(0, O_DIRECT);
  const auto [offset, bytes] = GENERATE(
      table<size_t, size_t>({{0, 1}, {4095, 2}, {4096, 8192}, {777, 300'001}, {5, 9 * MiB + 3}}));
  CAPTURE(flags, offset, bytes);
  Bytes expected = noise(offset + bytes + 100);
  const TemporaryFile file(expected);
  const Block block(bytes + 4, stream);
  ok(gpumem_memset_async(block, 9, bytes + 4, stream));
  const Descriptor reader = file.opened(O_RDONLY | flags);
  ok(gpumem_read_file(block + 3, reader, offset, bytes, stream));
  CHECK((read(block + 3, bytes) == part_of(expected, offset, bytes)));
  CHECK((holds(block, 9, 3) && holds(block + 3 + bytes, 9, 1)));
  CHECK(lseek(reader, 0, SEEK_CUR) == 0);

  // The write ends beyond the file, which grows by just that much.
  const Bytes sent = part_of(expected, offset, bytes);
  expected.resize(offset + 101);
  expected.insert(expected.end(), sent.begin(), sent.end());
  ok(gpumem_write_file(file.opened(O_WRONLY | flags), offset + 101, block + 3, bytes, stream));
  CHECK((file.contents() == expected));
}

CONTRACT_TEST("a file longer than the staging ring needs no more memory", "[file]") {
  const Bytes sent = noise(kIsSanitized ? 40 * MiB : 100 * MiB);
  const TemporaryFile from(sent);
  const TemporaryFile to({});
  const Block block(sent.size(), stream, GENERATE(GPUMEM_KIND_DEVICE, GPUMEM_KIND_MANAGED));
  const size_t host_before = malloc_bytes();
  ok(gpumem_read_file(block, from.fd, 0, sent.size(), stream));
  ok(gpumem_write_file(to.fd, 0, block, sent.size(), stream));
  CHECK(malloc_bytes() <= host_before + MiB);
  CHECK(stats().staging_bytes <= 64 * MiB);
  CHECK((to.contents() == sent));
}

CONTRACT_TEST("many ranges of a file are read in one call", "[file]") {
  const int flags = GENERATE(0, O_DIRECT);
  const Bytes contents = noise(3 * MiB);
  const TemporaryFile file(contents);
  const Block block(8 * MiB, stream);
  std::vector<gpumem_file_range_t> ranges;
  Bytes expected;
  for (size_t i = 0; i < 9000; ++i) {
    const size_t bytes = i % 3000 == 7 ? MiB + i : i % 200;
    const size_t offset = i * 7919 % (contents.size() - bytes);
    ranges.push_back({block + expected.size(), offset, bytes});
    expected.insert(expected.end(), &contents[offset], &contents[offset] + bytes);
  }
  const Descriptor fd = file.opened(O_RDONLY | flags);
  ok(gpumem_read_file_ranges(ranges.data(), ranges.size(), fd, stream));
  CHECK((read(block, expected.size()) == expected));

  ranges[0] = {block, 1, 100};
  ranges[50].offset = contents.size();
  CHECK_INVALID(gpumem_read_file_ranges(ranges.data(), ranges.size(), fd, stream), "range 50: ");
  CHECK((read(block, expected.size()) == expected));
}

CONTRACT_TEST("a file is read and written after the stream's earlier work", "[file][held]") {
  const TemporaryFile file(Bytes(MiB, 1));
  const Block block(MiB, stream);
  Gate first(stream);
  platform().write(block, 2, MiB, stream);
  auto writing = on_thread([&] { return gpumem_write_file(file.fd, 0, block, MiB, stream); });
  CHECK(is_still_running(writing));
  first.open();
  CHECK(writing.get() == GPUMEM_OK);
  CHECK((file.contents() == Bytes(MiB, 2)));

  Gate second(stream);
  auto reading = on_thread([&] { return gpumem_read_file(block, file.fd, 0, MiB, stream); });
  CHECK(is_still_running(reading));
  REQUIRE(pwrite(file.fd, Bytes(MiB, 3).data(), MiB, 0) == MiB);
  second.open();
  CHECK(reading.get() == GPUMEM_OK);
  CHECK(holds(block, 3, MiB));
}

CONTRACT_TEST("a file that shrinks during the call says how much was read", "[file][held]") {
  const Bytes contents = noise(12 * MiB);
  const TemporaryFile file(contents);
  const Descriptor fd = file.opened(O_RDONLY | GENERATE(0, O_DIRECT));
  const Block block(contents.size(), stream);
  Gate gate(stream);
  auto shrinking = on_thread([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const int status = ftruncate(file.fd, 7 * MiB + 5);
    gate.open();
    return status;
  });
  CHECK_INVALID(gpumem_read_file(block, fd, 0, contents.size(), stream), "the file ended");
  const size_t done = bytes_done();
  CHECK(shrinking.get() == 0);
  CHECK((done > 6 * MiB && done <= 7 * MiB + 5));
  CHECK((read(block, done) == part_of(contents, 0, done)));
}

CONTRACT_TEST("a file is copied even with no staging memory", "[file][held]") {
  const Bytes sent = noise(5 * MiB + 1);
  const TemporaryFile from(sent);
  const TemporaryFile to({});
  const Block block(sent.size(), stream);
  StagingHog hog;
  ok(gpumem_read_file(block, from.fd, 0, sent.size(), stream));
  ok(gpumem_write_file(to.fd, 0, block, sent.size(), stream));
  hog.let_go();
  CHECK((to.contents() == sent));
}

CONTRACT_TEST("a file that cannot be used is refused with the cause", "[file]") {
  const TemporaryFile file(Bytes(1000, 1));
  const Block block(MiB, stream);
  const auto read_from = [&](int fd) { return gpumem_read_file(block, fd, 0, 100, stream); };
  const auto write_to = [&](int fd) { return gpumem_write_file(fd, 0, block, MiB, stream); };
  CHECK_INVALID(gpumem_read_file(block, file.fd, 901, 100, stream), "overrun a file of 1000 bytes");
  CHECK_INVALID(gpumem_read_file(block, file.fd, UINT64_MAX, 100, stream), "overflows");
  CHECK_INVALID(gpumem_read_file(block + MiB - 99, file.fd, 0, 100, stream), "overrun dst");
  CHECK_INVALID(gpumem_read_file(Bytes(100).data(), file.fd, 0, 100, stream), "ordinary host");
  CHECK_INVALID(read_from(-1), "is not open");
  CHECK_INVALID(read_from(Descriptor(open(".", O_RDONLY))), "is a directory");
  CHECK_INVALID(read_from(file.opened(O_WRONLY)), "not open for reading; 0 bytes done");
  CHECK_INVALID(write_to(file.opened(O_RDONLY)), "not open for writing");
  CHECK_INVALID(write_to(file.opened(O_WRONLY | O_APPEND)), "append mode");
  CHECK_REFUSED(write_to(Descriptor(open("/dev/full", O_WRONLY))), GPUMEM_ERROR_SYSTEM,
                "No space left on device; 0 bytes done");

  // Its reading end is closed, so a write would raise SIGPIPE.
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  CHECK_INVALID(read_from(Descriptor(ends[0])), "is a pipe");
  CHECK_INVALID(write_to(Descriptor(ends[1])), "is a pipe");

  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{MiB - 1, limit.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const gpumem_status_t status = write_to(file.fd);
  setrlimit(RLIMIT_FSIZE, &limit);
  CHECK_INVALID(status, "limit on a file's size");

  capture(stream, [&] { CHECK_REFUSED(read_from(file.fd), GPUMEM_ERROR_NOT_CAPTURABLE, "file"); });
  const OwnRegion region;
  CHECK_REFUSED(gpumem_read_file(region.fill(100, 0, stream), file.fd, 0, 100, stream),
                GPUMEM_ERROR_INVALID_STATE, "released");
  CHECK(file.contents() == Bytes(1000, 1));
  ok(gpumem_read_file(nullptr, file.fd, 5000, 0, stream));
}
