#include "driver/cuda/kernels.hpp"

#include "driver/cuda/device_code.hpp"

// The build makes these from device_code.cu. PTX is text, and ends with a zero.
extern "C" const unsigned char gpumem_machine_code[];
extern "C" const unsigned char gpumem_portable_code[];

namespace gpumem::internal {
namespace {

// A lack of memory may pass, and so is no reason to do without the kernels for good.
CUresult load_module(CUmodule& module, const void* image) {
  const CUresult result = cu.ModuleLoadData(&module, image);
  if (result == CUDA_ERROR_OUT_OF_MEMORY || status_of(result) == GPUMEM_ERROR_DEVICE_LOST)
    fail_cuda(result, "loading gpumem's kernels");
  return result;
}

template <class... Arguments>
void launch(CUfunction kernel, size_t blocks, Stream stream, Arguments... arguments) {
  void* pointers[] = {&arguments...};
  check(cu.LaunchKernel(kernel, static_cast<unsigned>(blocks), 1, 1, kBlockThreads, 1, 1, 0, stream,
                        pointers, nullptr),
        "launching a kernel");
}

}  // namespace

Kernels::Kernels(CudaDevice& device) {
  CUmodule module = nullptr;
  if (const CUresult as_built = load_module(module, gpumem_machine_code)) {
    if (const CUresult compiled = load_module(module, gpumem_portable_code)) {
      device.do_without("kernels",
                        "batches and fills use the copy engine; loading gave " + text_of(compiled));
      return;
    }
    device.do_without("machine code",
                      "the driver compiles the kernels; loading gave " + text_of(as_built));
  }
  check(cu.ModuleGetFunction(&copy_pieces_, module, "copy_pieces_kernel"), "finding a kernel");
  check(cu.ModuleGetFunction(&fill_, module, "fill_kernel"), "finding a kernel");
}

void Kernels::copy_pieces(const PieceList& list, Stream stream) const {
  if (!copy_pieces_) {
    for (const Piece* piece = list.on_host; piece < list.on_host + list.count; ++piece)
      check(cu.MemcpyAsync(piece->dst, piece->src, piece->bytes, stream), "the batch");
    return;
  }
  constexpr size_t kOneRoundOfAWarp = sizeof(Pattern) * kWarpThreads * kUnroll;
  const unsigned team = list.bytes / list.count <= kOneRoundOfAWarp ? kWarpThreads : kBlockThreads;
  launch(copy_pieces_, divide_up(list.count, kBlockThreads / team), stream, list.on_device,
         list.count, team);
}

void Kernels::fill(Address dst, const Pattern& pattern, size_t bytes, Stream stream) const {
  constexpr size_t kWord = sizeof pattern;
  if (!fill_) {
    // Each byte of the pattern is a column of a table whose rows are one pattern long.
    for (size_t i = 0; i < std::min(bytes, kWord); ++i) {
      check(cu.MemsetD2D8Async(dst + i, kWord, pattern[i], 1, divide_up(bytes - i, kWord), stream),
            "the fill");
    }
    return;
  }
  Pattern turned;
  for (size_t i = 0; i < kWord; ++i) turned[(dst + i) % kWord] = pattern[i];
  launch(fill_, divide_up(bytes, kWord * kBlockThreads), stream, dst, bytes, turned);
}

}  // namespace gpumem::internal
