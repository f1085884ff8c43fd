// The kernels. They are compiled apart from the library, which holds their images.
#include "driver/cuda/device_code.hpp"

namespace gpumem::internal {

// `dst` and `src` are congruent modulo the size of a Word.
template <class Word>
__device__ void copy_as(char* dst, const char* src, size_t bytes, unsigned rank, unsigned team) {
  const size_t head = min(bytes, -reinterpret_cast<size_t>(dst) % sizeof(Word));
  const size_t words = (bytes - head) / sizeof(Word);
  const size_t tail = head + words * sizeof(Word);
  const auto* const from = reinterpret_cast<const Word*>(src + head);
  auto* const to = reinterpret_cast<Word*>(dst + head);
  for (size_t first = rank; first < words; first += size_t{team} * kUnroll) {
    Word held[kUnroll] = {};
    for (size_t i = 0; i < kUnroll; ++i) {
      if (first + i * team < words) held[i] = from[first + i * team];
    }
    for (size_t i = 0; i < kUnroll; ++i) {
      if (first + i * team < words) to[first + i * team] = held[i];
    }
  }
  if (rank < head) dst[rank] = src[rank];
  if (tail + rank < bytes) dst[tail + rank] = src[tail + rank];
}

// Each piece is copied by a team of threads: a warp or a block.
extern "C" __global__ void copy_pieces_kernel(const Piece* pieces, size_t count, unsigned team) {
  constexpr unsigned kFields = sizeof(Piece) / sizeof(Address);
  __shared__ Piece mine[kBlockThreads / kWarpThreads];
  const size_t first = size_t{blockIdx.x} * (kBlockThreads / team);
  const size_t here = min(count - first, size_t{kBlockThreads / team});
  // The list is in host memory, so the block fetches its part in one read.
  if (threadIdx.x < here * kFields) {
    reinterpret_cast<Address*>(mine)[threadIdx.x] =
        reinterpret_cast<const Address*>(pieces + first)[threadIdx.x];
  }
  __syncthreads();
  if (threadIdx.x / team >= here) return;

  const Piece piece = mine[threadIdx.x / team];
  auto* const dst = reinterpret_cast<char*>(piece.dst);
  const auto* const src = reinterpret_cast<const char*>(piece.src);
  const unsigned rank = threadIdx.x % team;
  const Address skew = piece.dst ^ piece.src;
  if (skew % sizeof(uint4) == 0) {
    copy_as<uint4>(dst, src, piece.bytes, rank, team);
  } else if (skew % sizeof(unsigned) == 0) {
    copy_as<unsigned>(dst, src, piece.bytes, rank, team);
  } else {
    copy_as<char>(dst, src, piece.bytes, rank, team);
  }
}

// `word` is the pattern as it falls on an aligned address.
extern "C" __global__ void fill_kernel(char* dst, size_t bytes, uint4 word) {
  const size_t head = min(bytes, -reinterpret_cast<size_t>(dst) % sizeof word);
  const size_t words = (bytes - head) / sizeof word;
  const size_t tail = head + words * sizeof word;
  const size_t rank = size_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (rank < words) reinterpret_cast<uint4*>(dst + head)[rank] = word;
  if (rank >= sizeof word) return;

  const auto set_byte = [&](char* at) {
    const unsigned phase = reinterpret_cast<size_t>(at) % sizeof word;
    const unsigned quarter =
        phase < 8 ? (phase < 4 ? word.x : word.y) : (phase < 12 ? word.z : word.w);
    *at = static_cast<char>(quarter >> phase % 4 * 8);
  };
  if (rank < head) set_byte(dst + rank);
  if (tail + rank < bytes) set_byte(dst + tail + rank);
}

}  // namespace gpumem::internal
