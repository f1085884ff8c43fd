if(GPUMEM_CATCH2_SOURCE)
  add_library(catch2 STATIC "${GPUMEM_CATCH2_SOURCE}/catch_amalgamated.cpp")
  add_library(Catch2::Catch2WithMain ALIAS catch2)
  target_compile_options(catch2 PRIVATE -O1)
  # The source in two files has none of the headers that the tests name.
  foreach(header catch_test_macros generators/catch_generators interfaces/catch_interfaces_capture
                 matchers/catch_matchers_string
                 reporters/catch_reporter_event_listener reporters/catch_reporter_registrars)
    file(GENERATE OUTPUT catch2/catch2/${header}.hpp CONTENT "#include <catch_amalgamated.hpp>\n")
  endforeach()
  target_include_directories(catch2 SYSTEM PUBLIC "${GPUMEM_CATCH2_SOURCE}" "${CMAKE_CURRENT_BINARY_DIR}/catch2")
else()
  find_package(Catch2 3 REQUIRED)
  include(Catch)
endif()

# Goes before a command, which then also finds the programs that src/cmake/setup has fetched.
set(with_tools "${CMAKE_COMMAND}" -E env
               --modify "PATH=path_list_append:${PROJECT_SOURCE_DIR}/.deps/bin")

if(WIN32)
  # host_tests holds the library's code itself, and so imports none of it.
  add_compile_definitions(GPUMEM_EXPORT=)
endif()

# Compiled once, and linked both with the modelled host back end and with CUDA.
add_library(contract_suite OBJECT
  contract/allocation_test.cpp
  contract/batch_test.cpp
  contract/bound_test.cpp
  contract/copy_test.cpp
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
  support/helpers.cpp
  support/oracle.cpp)
if(WIN32)
  target_sources(contract_suite PRIVATE windows/processes.cpp windows/system_test.cpp)
else()
  target_sources(contract_suite PRIVATE contract/file_test.cpp inspect/trace_test.cpp
    process/lifetime_test.cpp process/refusals_test.cpp support/processes.cpp)
endif()
gpumem_unity(contract_suite heap.cpp "^contract/(allocation|bound|graph|pressure|reuse|shortage)")
gpumem_unity(contract_suite copies.cpp "^contract/(batch|copy|file|kinds|pitched|random|streams)")
gpumem_unity(contract_suite regions.cpp "^contract/region")
gpumem_unity(contract_suite others.cpp "^(inspect|process|support)/")
# A test that needs a process of its own starts it through the emulator too.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\",\"" emulator)
if(emulator AND NOT WIN32)
  target_compile_definitions(contract_suite PRIVATE "GPUMEM_TEST_EMULATOR=\"${emulator}\"")
endif()
target_include_directories(contract_suite PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(contract_suite PUBLIC Catch2::Catch2WithMain Threads::Threads ${CMAKE_DL_LIBS})

add_executable(host_tests
  model/failures.cpp
  model/host_backend_test.cpp
  model/model_driver.cpp
  model/model_platform.cpp
  model/model_runtime.cpp
  unit/arena_test.cpp
  unit/settings_test.cpp
  unit/shared_mutex_test.cpp)
if(NOT WIN32)
  target_sources(host_tests PRIVATE model/failing_system.cpp model/failure_sweep_test.cpp unit/os_test.cpp)
  target_link_options(host_tests PRIVATE LINKER:--wrap=pthread_create)
endif()
gpumem_unity(host_tests model.cpp "^model/.*(_test|_driver|_platform|_runtime)")
gpumem_unity(host_tests unit.cpp "^unit/")
target_link_libraries(host_tests PRIVATE contract_suite gpumem_core gpumem_base)

# What gpumem does on other machines. It runs on the stand-in for the driver, and on a GPU.
add_library(profile_suite OBJECT stand_in/profile_test.cpp)
target_link_libraries(profile_suite PUBLIC contract_suite)

foreach(target contract_suite profile_suite host_tests)
  gpumem_warnings(${target})
  # Optimising Catch2's macros takes longer than running them.
  gpumem_host_flags(${target} -O1)
endforeach()
if(CMAKE_CROSSCOMPILING)
  # Under an emulator each process is slow to start, and the largest tests take minutes. Those
  # tagged [native] need what an emulator lacks: its full speed, a true count of threads, or mremap.
  foreach(shard 0 1)
    add_test(NAME host.${shard} COMMAND host_tests "~[slow]~[huge]~[native]" --shard-count 2 --shard-index ${shard})
    set_tests_properties(host.${shard} PROPERTIES TIMEOUT 1800)
  endforeach()
else()
  catch_discover_tests(host_tests TEST_PREFIX "host: " DISCOVERY_MODE PRE_TEST
                       PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 4)
endif()

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
                                              -P ${CMAKE_CURRENT_SOURCE_DIR}/unit/layers.cmake)

# gpumem_output_test(NAME STATUS PATTERN TARGET [ARGUMENT...]): see expect.sh.
function(gpumem_output_test name status pattern target)
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/tests/expect.sh" ${status} "${pattern}"
                                ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${target}> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endfunction()

gpumem_output_test(quick_start.sample 0 "verified: [1-9]" quick_start)
gpumem_output_test(quick_start.file 0 "verified: [1-9]" quick_start $<TARGET_FILE:gpumem>)
gpumem_output_test(quick_start.missing_file 1 "no-such-file: No such" quick_start no-such-file)
set_tests_properties(quick_start.sample quick_start.file quick_start.missing_file PROPERTIES
  ENVIRONMENT GPUMEM_BACKEND=auto)

add_subdirectory(stand_in)
if(WIN32)
  add_subdirectory(windows)
endif()
# The rest needs CUDA, or this system's own tools.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
add_subdirectory(abi)
add_subdirectory(command)
add_subdirectory(consumers)
add_subdirectory(gpu)
add_subdirectory(inspect)
add_subdirectory(wrappers)
add_subdirectory(interop)
add_subdirectory(releases)
