// Instantiates the wrappers, for compile.sh to show each compiler. It is never run.
#ifdef CUDA_BEFORE
#include <cuda.h>
#include <cuda_runtime.h>
#endif

#include <algorithm>
#include <array>

#ifdef OTHERS_MACROS
#include <iostream>
#include <memory>
#include <vector>

#include "others_macros.h"
#endif

#include <gpumem/gpumem.hpp>

#ifdef CUDA_AFTER
#include <cuda.h>
#include <cuda_runtime.h>
#endif

#ifdef CUDART_VERSION
static_assert(std::is_same<gpumem_stream_t, cudaStream_t>::value, "");
static_assert(std::is_same<gpumem_event_t, cudaEvent_t>::value, "");
using element = float3;
#else
using element = std::pair<int, float>;
#endif

using gpumem::memory_kind;

template <memory_kind Kind>
void use_kind(std::vector<element>& host, gpumem::stream_view on) {
  gpumem::buffer<element, Kind> first(host, on);
  first.upload(host);
  first.upload_async({host[0]}, on);
  first.download({host.data(), 1});
  first.slice(0, 1).download_async(host);
  first.fill(host[0]);
  first.fill_async(host[0]);
  first.resize(2);
  first.copy_from(gpumem::buffer<element>(2, gpumem::filled_with(host[0]), on));
  first.copy_from_async(gpumem::pinned_buffer<element>(2, gpumem::request_options(), on));
  first.copy_from(gpumem::managed_buffer<element>(2, {}));
  (void)gpumem::make_unique_array<element, Kind>(2, gpumem::request_options());
  (void)gpumem::make_unique_array<element, Kind>(2, {});
  first.resize_and_discard(3);
  host = first.clone().to_vector();
  gpumem::delete_object(first.release());
  gpumem::delete_object(gpumem::new_object<element, Kind>());
  gpumem::delete_object(gpumem::new_value<element, Kind>(host[0]));
  gpumem::record_use(gpumem::make_shared_object<element, Kind>().get(), on);
  gpumem::record_use(gpumem::make_shared_value<element, Kind>(host[0]).get(), on);
  gpumem::record_use(gpumem::make_shared_array<element, Kind>(2).get(), on);
  gpumem::record_use(gpumem::make_unique_array<element, Kind>(2).get(), on);
  // Programs pass these by name, as to std::async, which an overload must not make ambiguous.
  const auto make_object = &gpumem::make_unique_object<element, Kind>;
  const auto make_array = &gpumem::make_unique_array<element>;
  (void)make_object(on);
  (void)make_array(2, on);
}

void use_everything(std::vector<element>& host, element* device) {
  const gpumem::device_guard guard(0);
  const gpumem::stream stream;
  use_kind<memory_kind::device>(host, stream);
  use_kind<memory_kind::pinned>(host, nullptr);
  use_kind<memory_kind::managed>(host, {});

  gpumem::upload_value(device, gpumem::download_value(device));
  gpumem::upload_batch<element>({device}, {host.data()}, 1);
  gpumem::download_batch<element>({host.data()}, {device}, 1);
  (gpumem::check)(gpumem::api().gpumem_reset_peaks(0));

  auto list = gpumem::vector<element>::with_fixed_address(10, stream);
  list.push_back(host[0]);
  list.shrink_to_fit();
  list = gpumem::vector<element>::with_capacity(2, gpumem::request_options());
  gpumem::launch_on_host(
      stream, [](element*, gpumem::span<element>, int) {}, device, gpumem::span<element>(list), 1);

  const gpumem::region region;
  const gpumem::lease lease(region, stream);
  gpumem::buffer<element>(host, lease).resize(gpumem::byte_buffer(host, lease).size_bytes());
  gpumem::vector<element>(lease).append(host);
  gpumem::make_unique_array<element>(2, lease).reset(
      gpumem::make_unique_object<element>(lease).release());
  gpumem::byte_buffer bytes(host);
  bytes.upload_value(bytes.download_value<element>());
  bytes.upload(bytes.to_vector<element>());

  gpumem::mirror<element> both(3);
  both.upload();
  both.download();

  both = gpumem::mirror<element>(3, 3, {});
  gpumem::array_group<element> group(2, 3, {});
  gpumem::pinned_array_group<element> staged(2, 3);
  group.upload(staged);
  group.download(staged);
  staged[0][0] = host[0];

  const std::vector<element, gpumem::managed_allocator<element>> managed(3);
  gpumem::write_file("copy", gpumem::read_file<element>(std::string("original"), stream));
  const bool flags[] = {true, false};
  (void)gpumem::buffer<bool>(flags).to_vector();
  (void)gpumem::make_unique_value(std::array<char, 5000>());
  (void)(std::min)(gpumem::buffer<element>::kind, memory_kind::pinned);
#if __cplusplus >= 201703L
  gpumem::buffer(host, lease).resize(1);
  gpumem::buffer deduced(managed, stream);
  deduced.download(gpumem::span(host).slice(0, 3));
  static constexpr int kTable[] = {1, 2, 3};
  static_assert(gpumem::span(kTable).size() == 3);
#endif
}
