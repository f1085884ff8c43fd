// Entry points: pointers and figures.
#include "api/boundary.hpp"
#include "heap/statistics.hpp"
#include "trace/holdings.hpp"

using namespace gpumem::internal;

namespace {

gpumem_pointer_info_t describe(Address address) {
  gpumem_pointer_info_t info{};
  const std::optional<BlockView> block = runtime().directory.find_block(address);
  if (!block) {
    const PointerFacts facts = address ? runtime().driver->describe(address) : PointerFacts{};
    info.kind = facts.kind;
    info.device = facts.device;
    info.device_ptr = pointer_to(facts.device_address);
    return info;
  }
  if (address != block->begin && !block->holds(address)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is past the end of a block of %zu bytes",
         pointer_to(address), block->bytes);
  }
  info.kind = block->heap->pool().kind();
  info.device = block->heap->pool().context().device();
  info.block = pointer_to(block->begin);
  info.block_bytes = block->bytes;
  info.device_ptr = pointer_to(address);
  info.alignment = block->alignment;
  info.label = label_of_block(block->begin);
  if (const RegionOwner* const region = block->heap->region()) info.region = region->handle();
  return info;
}

}  // namespace

gpumem_status_t gpumem_get_pointer_info(gpumem_pointer_info_t* out_info, const void* ptr) {
  return at_boundary(__func__, [&] {
    output_struct(out_info, "out_info", [&] { return describe(address_of(ptr)); });
  });
}

gpumem_status_t gpumem_get_stats(gpumem_stats_t* out_stats, gpumem_kind_t kind, int device) {
  return at_boundary_without_driver(__func__, [&] {
    output_struct(out_stats, "out_stats", [&] {
      check_kind(kind);
      const int ordinal = ordinal_of(device);
      gpumem_stats_t stats = read_stats(runtime().directory, kind, ordinal);
      stats.staging_bytes = runtime().transfers.staging_bytes(ordinal);
      stats.copy_workers = runtime().threads.most_workers();
      return stats;
    });
  });
}

gpumem_status_t gpumem_reset_peaks(int device) {
  return at_boundary_without_driver(__func__, [&] {
    const int ordinal = ordinal_of(device);
    reset_peaks(runtime().directory, ordinal);
    if (is_watched(kLabelWatcher)) holdings().reset_peaks(ordinal);
  });
}
