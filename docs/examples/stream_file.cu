// Streams a file that is larger than the memory limit through kernels, and back to a file.
// Usage: stream_file [INPUT OUTPUT]. Without arguments it makes a file of its own, and checks it.
#include <fcntl.h>
#include <gpumem/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <gpumem/gpumem.hpp>
#include <vector>

namespace {

constexpr std::size_t kPiece = std::size_t{16} << 20;
constexpr std::size_t kLanes = 4;

__global__ void invert(unsigned char* data, std::size_t bytes) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < bytes) data[i] = static_cast<unsigned char>(~data[i]);
}

// A file call returns when it is complete, so each stream has a thread to keep it busy.
void run_lane(int input, int output, std::size_t file_bytes, std::size_t lane) {
  const gpumem::stream stream;
  gpumem::buffer<unsigned char> piece(kPiece, stream);
  for (std::size_t offset = lane * kPiece; offset < file_bytes; offset += kLanes * kPiece) {
    const std::size_t bytes = std::min(kPiece, file_bytes - offset);
    gpumem::check(gpumem_read_file(piece.data(), input, offset, bytes, stream));
    invert<<<static_cast<unsigned>((bytes + 255) / 256), 256, 0, stream>>>(piece.data(), bytes);
    gpumem::check(gpumem_write_file(output, offset, piece.data(), bytes, stream));
  }
}

void stream_file(int input, int output) {
  const auto file_bytes = static_cast<std::size_t>(lseek(input, 0, SEEK_END));
  std::vector<std::future<void>> lanes;
  for (std::size_t lane = 0; lane < kLanes; ++lane)
    lanes.push_back(std::async(std::launch::async, run_lane, input, output, file_bytes, lane));
  for (std::future<void>& lane : lanes) lane.get();
}

bool inverts_a_sample() {
  std::vector<unsigned char> sample(3 * kLanes * kPiece + 12345);
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = static_cast<unsigned char>(i % 251);
  const auto bytes = static_cast<ssize_t>(sample.size());
  const int input = fileno(std::tmpfile());
  const int output = fileno(std::tmpfile());
  if (write(input, sample.data(), sample.size()) != bytes) return false;
  stream_file(input, output);
  std::vector<unsigned char> result(sample.size());
  return read(output, result.data(), result.size()) == bytes &&
         std::equal(
             sample.begin(), sample.end(), result.begin(),
             [](unsigned char before, unsigned char after) { return before + after == 255; });
}

int open_or_say_why(const char* path, int flags) {
  const int fd = open(path, flags, 0666);
  if (fd < 0) std::perror(path);
  return fd;
}

}  // namespace

int main(int argc, char** argv) try {
  gpumem::check(gpumem_set_limit(GPUMEM_CURRENT_DEVICE, kLanes * kPiece));
  if (argc != 3) return inverts_a_sample() ? 0 : 1;
  const int input = open_or_say_why(argv[1], O_RDONLY);
  const int output = input < 0 ? -1 : open_or_say_why(argv[2], O_WRONLY | O_CREAT | O_EXCL);
  if (output < 0) return 1;
  stream_file(input, output);
  return close(output) == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
