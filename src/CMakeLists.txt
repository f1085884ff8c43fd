# Objects rather than one library, so that tests can reach inside the very code that ships.
function(gpumem_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
                        CXX_VISIBILITY_PRESET hidden)
  gpumem_warnings(${target})
  gpumem_host_flags(${target} -fno-semantic-interposition)
endfunction()

# The lowest layers and the host back end, on which the tests' stand-in for the driver is built too.
gpumem_objects(gpumem_base
  base/amount.cpp
  base/assert.cpp
  base/copy_loop.cpp
  base/error.cpp
  base/settings.cpp
  driver/driver.cpp
  driver/host/host_context.cpp
  driver/host/host_copies.cpp
  driver/host/host_driver.cpp
  driver/host/host_memory.cpp
  driver/host/host_segments.cpp
  driver/host/host_stream.cpp
  os/file.cpp
  os/thread_pool.cpp)
gpumem_unity(gpumem_base base.cpp cpp$)
# Apart from the rest, which must not meet the macros of the system's headers.
foreach(part file library pages process quotas shared_memory threads)
  target_sources(gpumem_base PRIVATE ${gpumem_os}/${part}.cpp)
endforeach()
gpumem_unity(gpumem_base system.cpp ${gpumem_os}/)

set(kernel_images "${CMAKE_CURRENT_BINARY_DIR}/kernel_images.c")
gpumem_kernel_images("${CMAKE_CURRENT_SOURCE_DIR}/driver/cuda/device_code.cu" "${kernel_images}")

gpumem_objects(gpumem_core
  "${kernel_images}"
  api/allocation.cu
  api/boundary.cpp
  api/copies.cu
  api/debugging.cu
  api/files.cu
  api/inspection.cu
  api/library.cu
  api/regions.cu
  api/runtime.cpp
  api/streams.cu
  api/table.cu
  api/watching.cpp
  debug/debugger.cpp
  debug/findings.cpp
  debug/guards.cpp
  debug/origin.cpp
  debug/watched_allocator.cpp
  driver/cuda/cuda_captures.cu
  driver/cuda/cuda_context.cu
  driver/cuda/cuda_copies.cu
  driver/cuda/cuda_device.cu
  driver/cuda/cuda_driver.cu
  driver/cuda/cuda_memory.cu
  driver/cuda/functions.cu
  driver/cuda/kernels.cu
  driver/cuda/nvtx.cu
  driver/cuda/peers.cu
  driver/cuda/wait_in_free.cu
  driver/open_driver.cpp
  heap/allocator.cpp
  heap/block_table.cpp
  heap/bound.cpp
  heap/cache.cpp
  heap/collection.cpp
  heap/context_memory.cpp
  heap/dedicated_blocks.cpp
  heap/directory.cpp
  heap/eviction.cpp
  heap/growth.cpp
  heap/heap.cpp
  heap/heap_list.cpp
  heap/oom_callbacks.cpp
  heap/owners.cpp
  heap/pager.cpp
  heap/planner.cpp
  heap/reclaim.cpp
  heap/region_heap.cpp
  heap/statistics.cpp
  heap/streams.cpp
  heap/survey.cpp
  heap/validate.cpp
  pages/address_space.cpp
  pages/dedicated_range.cpp
  pages/page_source.cpp
  placement/arena.cpp
  residency/host_copy.cpp
  residency/reallocate.cpp
  residency/region.cpp
  residency/region_contents.cpp
  residency/regions.cpp
  residency/residency.cpp
  sync/context_clock.cpp
  sync/event_set.cpp
  sync/fence.cpp
  sync/timeline.cpp
  trace/holdings.cpp
  trace/labels.cpp
  trace/observer.cpp
  trace/trace_file.cpp
  trace/tracer.cpp
  transfer/batch.cpp
  transfer/box_cargo.cpp
  transfer/file_cargo.cpp
  transfer/files.cpp
  transfer/large_downloads.cpp
  transfer/operation.cpp
  transfer/piece_cargo.cpp
  transfer/pipeline.cpp
  transfer/route.cpp
  transfer/short_copy.cpp
  transfer/staging.cpp
  transfer/transfers.cpp)
gpumem_unity(gpumem_core heap.cpp "^(heap|pages|placement|sync)/")
gpumem_unity(gpumem_core services.cpp "^(transfer|residency|debug|api)/.*cpp$")
gpumem_unity(gpumem_core driver.cpp "^(driver/(open|cuda/[^n])|trace/)")
# allocation.cu stays apart, so that the compiler's budget for inlining goes to the warm path.
gpumem_unity(gpumem_core api.cpp "^api/[^a].*cu$")
set_source_files_properties(api/allocation.cu driver/cuda/nvtx.cu PROPERTIES LANGUAGE CXX)
target_include_directories(gpumem_core SYSTEM PRIVATE "${GPUMEM_CUDA_HEADERS}")
target_link_libraries(gpumem_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
if(GPUMEM_BUILD_TESTS)
  target_compile_definitions(gpumem_base PUBLIC GPUMEM_ASSERTIONS)
  target_compile_definitions(gpumem_core PUBLIC GPUMEM_ASSERTIONS)
endif()

add_library(gpumem SHARED)
add_library(gpumem::gpumem ALIAS gpumem)
target_include_directories(gpumem PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(gpumem PRIVATE $<BUILD_INTERFACE:gpumem_core> $<BUILD_INTERFACE:gpumem_base>)
gpumem_link_runtime(gpumem)
if(WIN32)
  target_compile_definitions(gpumem_core PRIVATE "GPUMEM_EXPORT=__declspec(dllexport)")
  # MSVC's linker takes this import library too.
  set_target_properties(gpumem PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib VERSION ${PROJECT_VERSION})
  return()
endif()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
# nodelete: worker threads and blocks outlive the plugin that happened to load the library.
target_link_options(gpumem PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(gpumem PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
