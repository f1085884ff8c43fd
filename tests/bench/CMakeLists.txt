# Both are header-only, so the program needs no library but gpumem's at run time.
find_package(nlohmann_json 3.11 QUIET)
find_package(CLI11 2.1 QUIET)
if(NOT nlohmann_json_FOUND OR NOT CLI11_FOUND)
  message(STATUS "gpumem_bench is left out: it needs nlohmann_json 3.11 and CLI11 2.1")
  return()
endif()
find_package(Threads REQUIRED)

add_executable(gpumem_bench
  main.cpp
  harness/json_report.cpp
  harness/row.cpp
  harness/table.cpp
  harness/timing.cpp
  memory/patterns.cpp
  memory/pressure.cpp
  memory/step_file.cpp
  memory/trial.cpp
  peers/allocators.cpp
  peers/cub_allocator.cu
  peers/entrants.cpp
  peers/gpumem_allocators.cpp
  peers/module_loader.cpp
  rows/allocation.cpp
  rows/batches.cpp
  rows/copies.cpp
  rows/files.cpp
  rows/footprint.cpp
  rows/inspection.cpp
  rows/kinds.cpp
  rows/large_blocks.cpp
  rows/memory.cpp
  rows/overlap.cpp
  rows/paced.cpp
  rows/regions.cpp
  rows/start_up.cpp
  rows/stream_scaling.cpp
  rows/workloads.cpp
  support/device.cpp
  support/host_arena.cpp
  support/library.cpp
  support/transfer.cpp
  support/verify.cpp
  support/verify_kernels.cu
  workloads/buffer.cpp
  workloads/kernels.cu
  workloads/lidar.cpp
  workloads/mapping.cpp
  workloads/memory_api.cpp
  workloads/rays.cpp
  workloads/region_mapper.cpp
  workloads/round_trip.cpp)
gpumem_unity(gpumem_bench harness.cpp "^(main|harness/|support/).*cpp$")
gpumem_unity(gpumem_bench trials.cpp "^(memory|peers|workloads)/.*cpp$")
gpumem_unity(gpumem_bench rows.cpp "^rows/")
target_include_directories(gpumem_bench PRIVATE .)
target_link_libraries(gpumem_bench PRIVATE
  gpumem::gpumem CUDA::cudart_static CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads
  ${CMAKE_DL_LIBS})
gpumem_warnings(gpumem_bench)
# Otherwise the program gets its own copy of variables such as `environ`, and the library that
# --baseline loads with RTLD_DEEPBIND would see the original, which is then never filled in.
gpumem_host_flags(gpumem_bench -fPIC)

add_subdirectory(peers/modules)
