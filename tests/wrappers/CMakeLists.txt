# The C++ wrappers, their examples and the manual.
find_package(Eigen3 3.3 REQUIRED NO_MODULE GLOBAL)

function(gpumem_wrapper_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE gpumem::gpumem)
  gpumem_warnings(${name})
endfunction()

gpumem_wrapper_program(on_gpu on_gpu.c)
gpumem_wrapper_program(wrapper_overhead overhead.cpp)

function(gpumem_test_on_both_back_ends name program)
  add_test(NAME ${name}.host COMMAND ${program})
  set_tests_properties(${name}.host PROPERTIES
    TIMEOUT 120 ENVIRONMENT "GPUMEM_BACKEND=host;GPUMEM_HOST_DEVICES=2")
  add_test(NAME ${name}.gpu COMMAND on_gpu $<TARGET_FILE:${program}>)
  set_tests_properties(${name}.gpu PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77 LABELS gpu)
endfunction()

gpumem_wrapper_program(wrapper_tests
  buffer_test.cpp container_test.cpp copy_from_test.cpp element_test.cpp file_test.cpp
  host_kernel_test.cpp ordering_test.cpp pointer_test.cpp region_test.cpp request_test.cpp
  standards_test.cpp)
gpumem_unity(wrapper_tests wrappers.cpp _test)
target_sources(wrapper_tests PRIVATE per_thread_test.cpp)
add_library(in_cpp11 OBJECT in_cpp11.cpp)
set_target_properties(in_cpp11 PROPERTIES CXX_STANDARD 11)
target_link_libraries(in_cpp11 PRIVATE gpumem::gpumem)
gpumem_host_flags(wrapper_tests -O1)
target_link_libraries(wrapper_tests PRIVATE Catch2::Catch2WithMain in_cpp11 Eigen3::Eigen)
gpumem_test_on_both_back_ends(wrappers wrapper_tests)

# Each example checks its own result and says so with its exit code.
foreach(example quick_start large_map port_gtsam_points port_mqforce port_optix port_pypo
                port_smart_pointers)
  gpumem_wrapper_program(cpp_${example} "${PROJECT_SOURCE_DIR}/docs/examples/${example}.cpp")
  gpumem_test_on_both_back_ends(examples.cpp_${example} cpp_${example})
endforeach()
set_target_properties(cpp_port_mqforce cpp_port_optix cpp_port_smart_pointers PROPERTIES CXX_STANDARD 11)
target_link_libraries(cpp_port_gtsam_points PRIVATE Eigen3::Eigen)

if(NOT GPUMEM_SANITIZE)
  gpumem_wrapper_program(kernel_or_stand_in
    "${PROJECT_SOURCE_DIR}/docs/examples/kernel_or_stand_in.cu")
  gpumem_test_on_both_back_ends(examples.kernel_or_stand_in kernel_or_stand_in)
endif()

# A tool that is missing fails its test, rather than the whole configuration.
function(gpumem_tool_test name)
  add_test(NAME ${name} COMMAND ${with_tools} ${ARGN}
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS package TIMEOUT 300)
endfunction()

set(compile "${CMAKE_CURRENT_SOURCE_DIR}/compile.sh")
list(GET CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES 0 cuda_headers)
gpumem_tool_test(wrappers.gcc "${compile}" host_compiler g++ "${cuda_headers}")
gpumem_tool_test(wrappers.clang "${compile}" host_compiler clang++ "${cuda_headers}")
gpumem_tool_test(wrappers.nvcc "${compile}" nvcc "${CMAKE_CUDA_COMPILER}")
foreach(check headers_stand_alone misuse no_exceptions private_structs include_cost)
  gpumem_tool_test(wrappers.${check} "${compile}" ${check} g++)
endforeach()

gpumem_tool_test(manual
  "${CMAKE_COMMAND}" -E env "MANUAL_PARENT=${PROJECT_BINARY_DIR}/" doxygen Doxyfile)
