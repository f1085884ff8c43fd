#include "stand_in/profiles.hpp"

#include <cstdio>
#include <cstdlib>
#include <string>

namespace test {
namespace {

Profile profile_named(const std::string& name) {
  Profile made;
  if (name == "driver_470") {
    made.version = 11040;
  } else if (name == "driver_525") {
    // NVIDIA's "CUDA Compatibility": code from toolkit 13 needs driver 580, and PTX a driver as new
    // as the version that it is marked with.
    made.version = 12000;
    made.loads_machine_code = false;
  } else if (name == "driver_560") {
    // cuda.h of 12.6, on cuStreamGetCtx: it gives "not supported" for a green context's stream.
    made.version = 12060;
    made.has_only_green_streams = true;
  } else if (name == "stub") {
    // cuda.h, on CUDA_ERROR_STUB_LIBRARY.
    made.is_stub = true;
  } else if (name == "wsl") {
    // github.com/sgl-project/sglang/issues/40232 lists these two attributes, and the batch's fault.
    made.keeps_pinned_addresses = false;
    made.has_concurrent_managed_access = false;
    // github.com/microsoft/WSL/issues/41176
    made.says_not_ready_when_full = true;
    // github.com/pytorch/pytorch/issues/192330
    made.takes_rdma_flag = false;
  } else if (name == "jetson") {
    // NVIDIA's "CUDA for Tegra": all kinds of memory are one DRAM, and most of its devices have no
    // concurrent managed access.
    made.version = 12020;
    made.is_integrated = true;
    made.has_concurrent_managed_access = false;
    // cuda.h, on cuMemHostRegister, allows this on any device.
    made.keeps_pinned_addresses = false;
  } else if (name == "no_kernels") {
    // cuda.h, on CUDA_ERROR_NO_BINARY_FOR_GPU and CUDA_ERROR_JIT_COMPILER_NOT_FOUND.
    made.loads_machine_code = made.compiles_ptx = false;
  } else if (name == "no_virtual_memory") {
    // github.com/NVlabs/instant-ngp/issues/1428
    made.has_virtual_memory = made.reserves_addresses = false;
  } else if (name == "refused_virtual_memory") {
    // github.com/OpenPPL/ppl.nn/issues/8 and github.com/Comfy-Org/comfy-aimdo/issues/21
    made.reserves_addresses = false;
  } else if (name == "large_pages") {
    // cuda.h, on cuMemCreate, promises no particular granularity.
    made.page_bytes *= 2;
  } else if (name == "two_peers" || name == "two_strangers") {
    // cuda.h, on cuDeviceCanAccessPeer and cuCtxEnablePeerAccess.
    made.devices = 2;
    made.has_peer_path = name == "two_peers";
  } else if (name != "driver_580") {
    std::fprintf(stderr, "GPUMEM_TEST_PROFILE names no profile: %s\n", name.c_str());
    std::abort();
  }
  return made;
}

}  // namespace

const Profile& profile() {
  static const char* const name = std::getenv("GPUMEM_TEST_PROFILE");
  static const Profile chosen = profile_named(name ? name : "driver_580");
  return chosen;
}

}  // namespace test
