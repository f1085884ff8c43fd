# Objects rather than one library, so that tests can reach inside the very code that ships.
function(gpumem_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  gpumem_warnings(${target})
  gpumem_host_flags(${target} -fno-semantic-interposition)
endfunction()

gpumem_objects(gpumem_kernels driver/cuda/kernels.cu)

gpumem_objects(gpumem_core
  api/allocation.cu
  api/boundary.cpp
  api/copies.cu
  api/debugging.cu
  api/inspection.cu
  api/library.cu
  api/runtime.cpp
  api/streams.cu
  api/table.cu
  api/watching.cpp
  base/amount.cpp
  base/copy_loop.cpp
  base/crew.cpp
  base/error.cpp
  base/os.cpp
  base/settings.cpp
  driver/cuda/cuda_context.cu
  driver/cuda/cuda_copies.cu
  driver/cuda/cuda_driver.cu
  driver/cuda/cuda_memory.cu
  driver/cuda/functions.cu
  driver/cuda/nvtx.cu
  driver/cuda/peers.cu
  driver/driver.cpp
  driver/host/host_context.cpp
  driver/host/host_copies.cpp
  driver/host/host_driver.cpp
  driver/host/host_memory.cpp
  driver/host/host_segments.cpp
  driver/host/host_stream.cpp
  heap/allocate.cpp
  heap/arena.cpp
  heap/context_memory.cpp
  heap/debugger.cpp
  heap/directory.cpp
  heap/figures.cpp
  heap/free.cpp
  heap/heap.cpp
  heap/heap_figures.cpp
  heap/oom_callbacks.cpp
  heap/pool.cpp
  heap/source.cpp
  heap/streams.cpp
  heap/timeline.cpp
  heap/watched.cpp
  inspect/findings.cpp
  inspect/guards.cpp
  inspect/holdings.cpp
  inspect/labels.cpp
  inspect/observer.cpp
  inspect/origin.cpp
  inspect/trace_file.cpp
  inspect/tracer.cpp
  transfer/batch.cpp
  transfer/box_cargo.cpp
  transfer/operation.cpp
  transfer/piece_cargo.cpp
  transfer/pipeline.cpp
  transfer/reallocate.cpp
  transfer/residency.cpp
  transfer/route.cpp
  transfer/staging.cpp
  transfer/transfers.cpp)
# These files hold no kernel, so one pass for the device is enough.
set_target_properties(gpumem_core PROPERTIES CUDA_ARCHITECTURES 80-virtual)

add_library(gpumem SHARED)
add_library(gpumem::gpumem ALIAS gpumem)
target_include_directories(gpumem PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(gpumem PRIVATE $<BUILD_INTERFACE:gpumem_core> $<BUILD_INTERFACE:gpumem_kernels>
                                     CUDA::cudart_static Threads::Threads)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
# nodelete: worker threads and blocks outlive the plugin that happened to load the library.
target_link_options(gpumem PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(gpumem PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
