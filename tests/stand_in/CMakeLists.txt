# A stand-in for NVIDIA's driver, on which the library's own CUDA code runs without a GPU.
function(gpumem_driver_library target)
  target_include_directories(${target} PRIVATE .. ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${target} SYSTEM PRIVATE "${GPUMEM_CUDA_HEADERS}")
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(${target} PRIVATE "GPUMEM_TEST_SHARED=${gpumem_export_mark}")
  gpumem_warnings(${target})
  gpumem_host_flags(${target} -O1)
endfunction()

add_library(stand_in SHARED
  contexts.cpp memory.cpp modelled_calls.cpp profiles.cpp quirks.cpp work.cpp
  ../model/failures.cpp ../model/model_driver.cpp ../model/model_platform.cpp)
gpumem_unity(stand_in stand_in.cpp cpp$)
gpumem_driver_library(stand_in)
target_link_libraries(stand_in PRIVATE gpumem_base gpumem::gpumem)
if(WIN32)
  set_target_properties(stand_in PROPERTIES PREFIX "" OUTPUT_NAME nvcuda)
else()
  set_target_properties(stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
endif()

add_executable(stand_in_tests)
target_link_libraries(stand_in_tests PRIVATE contract_suite profile_suite gpumem::gpumem stand_in)

# gpumem_run_on_stand_in(NAME PROFILE [VARIABLE=VALUE...])
# LD_LIBRARY_PATH outranks a program's own search path, and NVIDIA's containers put the real driver
# there. So the stand-in goes in front of it.
function(gpumem_run_on_stand_in name profile)
  set_property(TEST stand_in.${name} PROPERTY ENVIRONMENT GPUMEM_TEST_PROFILE=${profile} ${ARGN})
  set_property(TEST stand_in.${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION
    "LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# gpumem_profile_test(PROFILE TESTS) runs a part of the contract suite on that kind of machine.
function(gpumem_profile_test profile tests)
  add_test(NAME stand_in.${profile} COMMAND stand_in_tests "${tests}")
  set_tests_properties(stand_in.${profile} PROPERTIES TIMEOUT 900)
  gpumem_run_on_stand_in(${profile} ${profile})
endfunction()

gpumem_profile_test(driver_580 "[profile]")
if(GPUMEM_SANITIZE)
  return()
endif()
if(CMAKE_CROSSCOMPILING)
  set(emulated "~[native]")
endif()
gpumem_profile_test(driver_525 "~[profile]~[slow]~[huge]${emulated}~[walk]~[bound]")
gpumem_profile_test(wsl "[batch]~[huge],[fill],[kinds],[shortage]${emulated}")
gpumem_profile_test(jetson "[batch]~[huge],[kinds]")
gpumem_profile_test(no_kernels "[batch]~[huge],[fill]")
gpumem_profile_test(no_virtual_memory "[allocation],[batch]~[huge]")
gpumem_profile_test(two_peers "[devices]")
gpumem_profile_test(two_strangers "[devices]")

# gpumem_stand_in_output_test(NAME PROFILE STATUS PATTERN TARGET [ARGUMENT...])
function(gpumem_stand_in_output_test name profile)
  gpumem_output_test(stand_in.${name} ${ARGN})
  gpumem_run_on_stand_in(${name} ${profile} GPUMEM_BACKEND=auto)
endfunction()

gpumem_stand_in_output_test(too_old driver_470 0
  "back end: host.*is for CUDA 11.4, but gpumem needs 12.0.*verified" quick_start)
gpumem_stand_in_output_test(stub stub 0 "(libcuda.so.1|nvcuda.dll) is the toolkit's stub" quick_start)
if(TARGET gpumem_command)
  gpumem_stand_in_output_test(info wsl 0
    "CUDA driver 13.0.*not offered[^\n]*concurrent_managed.*without GPUDirect RDMA: [^\n]*UNKNOWN"
    gpumem_command info)
endif()
