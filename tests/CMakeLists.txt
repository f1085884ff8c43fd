find_package(Catch2 3 REQUIRED)
include(Catch)

# Goes before a command, which then also finds the programs that src/cmake/setup has fetched.
set(with_tools "${CMAKE_COMMAND}" -E env
               --modify "PATH=path_list_append:${PROJECT_SOURCE_DIR}/.deps/bin")

# Compiled once, and linked both with the modelled host back end and with CUDA.
add_library(contract_suite OBJECT
  contract/allocation_test.cpp
  contract/batch_test.cpp
  contract/bound_test.cpp
  contract/copy_test.cpp
  contract/file_test.cpp
  contract/graph_memory_test.cpp
  contract/graph_test.cpp
  contract/kinds_test.cpp
  contract/pitched_test.cpp
  contract/pressure_test.cpp
  contract/random_walk_test.cpp
  contract/region_blocks_test.cpp
  contract/region_contents_test.cpp
  contract/region_eviction_test.cpp
  contract/region_misuse_test.cpp
  contract/region_ordering_test.cpp
  contract/region_walk_test.cpp
  contract/reuse_test.cpp
  contract/shortage_test.cpp
  contract/streams_test.cpp
  inspect/debug_test.cpp
  inspect/labels_test.cpp
  inspect/trace_test.cpp
  process/lifetime_test.cpp
  support/helpers.cpp
  support/oracle.cpp
  support/processes.cpp)
gpumem_unity(contract_suite heap.cpp "^contract/(allocation|bound|graph|pressure|reuse|shortage)")
gpumem_unity(contract_suite copies.cpp "^contract/(batch|copy|file|kinds|pitched|random|streams)")
gpumem_unity(contract_suite regions.cpp "^contract/region")
gpumem_unity(contract_suite others.cpp "^(inspect|process|support)/")
target_include_directories(contract_suite PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(contract_suite PUBLIC Catch2::Catch2WithMain Threads::Threads)

add_executable(host_tests
  model/failure_sweep_test.cpp
  model/failures.cpp
  model/host_backend_test.cpp
  model/model_driver.cpp
  model/model_platform.cpp
  unit/arena_test.cpp
  unit/settings_test.cpp)
gpumem_unity(host_tests model.cpp "^model/.*(_test|_driver|_platform)")
target_link_libraries(host_tests PRIVATE contract_suite gpumem_core gpumem_kernels CUDA::cudart_static)
target_link_options(host_tests PRIVATE LINKER:--wrap=pthread_create)

add_executable(gpu_tests gpu/cuda_platform.cu gpu/guest_test.cpp)
target_link_libraries(gpu_tests PRIVATE contract_suite gpumem::gpumem CUDA::cudart_static)

foreach(target contract_suite host_tests gpu_tests)
  gpumem_warnings(${target})
  # Optimising Catch2's macros takes longer than running them.
  gpumem_host_flags(${target} -O1)
endforeach()
foreach(backend host gpu)
  catch_discover_tests(${backend}_tests TEST_PREFIX "${backend}: " DISCOVERY_MODE PRE_TEST
                       PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 4)
endforeach()

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
                                              -P ${CMAKE_CURRENT_SOURCE_DIR}/unit/layers.cmake)

# gpumem_output_test(NAME STATUS PATTERN TARGET [ARGUMENT...]): see expect.sh.
function(gpumem_output_test name status pattern target)
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/tests/expect.sh" ${status} "${pattern}"
                                $<TARGET_FILE:${target}> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endfunction()

gpumem_output_test(quick_start.sample 0 "verified: [1-9]" quick_start)
gpumem_output_test(quick_start.file 0 "verified: [1-9]" quick_start $<TARGET_FILE:gpumem>)
gpumem_output_test(quick_start.missing_file 1 "no-such-file: No such" quick_start no-such-file)
set_tests_properties(quick_start.sample quick_start.file quick_start.missing_file PROPERTIES
  ENVIRONMENT GPUMEM_BACKEND=auto)

add_subdirectory(abi)
add_subdirectory(command)
add_subdirectory(consumers)
add_subdirectory(inspect)
add_subdirectory(wrappers)
add_subdirectory(interop)
add_subdirectory(releases)

# Each sanitizer needs a build of its own. gpumem_core holds no kernel, and nvcc would read each of
# its .cu files three times, so those builds take them as C++.
if(GPUMEM_SANITIZE)
  set(unity "${PROJECT_BINARY_DIR}/src/unity")
  # They define the entry points, so they must not take the hidden visibility of the C++ files.
  set_source_files_properties("${PROJECT_SOURCE_DIR}/src/api/allocation.cu" "${unity}/api.cu"
                              "${unity}/cuda.cu" TARGET_DIRECTORY gpumem_core
    PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -fvisibility=default)
  target_include_directories(gpumem_core SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
