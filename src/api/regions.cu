// Entry points: regions.
#include "api/boundary.hpp"
#include "trace/labels.hpp"

using namespace gpumem::internal;

namespace {

gpumem_status_t acquire(const char* call, gpumem_region_t region, Stream stream, Access access) {
  return at_boundary(call, [&] {
    if (runtime().regions.acquire(region, stream, access)) return;
    fail(GPUMEM_CONTENTS_LOST,
         "the region is acquired, but its contents were discarded; refill it");
  });
}

}  // namespace

gpumem_status_t gpumem_region_create(gpumem_region_t* out_region,
                                     const gpumem_region_options_t* options) {
  return at_boundary(__func__, [&] {
    gpumem_region_t& region = output(out_region, "out_region");
    const auto wanted = options ? input_struct(options, "options") : gpumem_region_options_t{};
    check_flags(wanted.flags, GPUMEM_REGION_DISCARD | GPUMEM_REGION_KEEP_ADDRESSES);
    Context& context = context_on(device_from_field(wanted.on_device));
    const LabelId label = wanted.label ? label_for(wanted.label) : 0;
    if (label) watchers |= kLabelWatcher;
    region = runtime().regions.create(context, {wanted.priority, label, wanted.flags});
  });
}

gpumem_status_t gpumem_region_destroy(gpumem_region_t region) {
  return releasing(__func__, region, [&] { runtime().regions.destroy(region); });
}

gpumem_status_t gpumem_region_acquire(gpumem_region_t region, gpumem_stream_t stream) {
  return acquire(__func__, region, stream, Access::write);
}

gpumem_status_t gpumem_region_acquire_read_only(gpumem_region_t region, gpumem_stream_t stream) {
  return acquire(__func__, region, stream, Access::read);
}

gpumem_status_t gpumem_region_release(gpumem_region_t region, gpumem_stream_t stream) {
  if (region && is_nothing_to_release(region)) return GPUMEM_OK;
  return at_boundary(__func__, [&] { runtime().regions.release(region, stream); });
}

gpumem_status_t gpumem_region_evict(gpumem_region_t region) {
  return at_boundary(__func__, [&] { runtime().regions.evict(region); });
}

gpumem_status_t gpumem_region_prefetch(gpumem_region_t region) {
  return at_boundary(__func__, [&] { runtime().regions.prefetch(region); });
}

gpumem_status_t gpumem_region_get_info(gpumem_region_info_t* out_info, gpumem_region_t region) {
  return at_boundary_without_driver(__func__, [&] {
    output_struct(out_info, "out_info", [&] { return runtime().regions.info(region); });
  });
}
