# Each file runs in a process of its own, since a process can choose PyTorch's allocator only once.
set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python" PYTHONDONTWRITEBYTECODE=1)
set(needs "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/needs.py")

function(gpumem_pytest name modules)
  if(modules MATCHES "torch|cupy")
    set(launcher on_gpu)
    set(label gpu)
  else()
    list(APPEND environment GPUMEM_BACKEND=host "GPUMEM_TEST_CMAKE=${CMAKE_COMMAND}")
  endif()
  list(APPEND environment "GPUMEM_TEST_BUILD=${PROJECT_BINARY_DIR}")
  add_test(NAME interop.python.${name} COMMAND ${launcher} ${needs} pytest,numpy,${modules}
    -q -s -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(interop.python.${name} PROPERTIES
    TIMEOUT 180 SKIP_RETURN_CODE 77 LABELS "package;${label}" ENVIRONMENT "${environment}")
endfunction()

gpumem_pytest(package gpumem)
gpumem_pytest(cupy cupy)
gpumem_pytest(torch torch,cupy)
gpumem_pytest(torch_pool torch)
gpumem_pytest(training torch)

if(GPUMEM_DLPACK_INCLUDE_DIR)
  add_library(dlpack_bridge MODULE dlpack_bridge.cpp)
  target_include_directories(dlpack_bridge SYSTEM PRIVATE "${GPUMEM_DLPACK_INCLUDE_DIR}")
  target_link_libraries(dlpack_bridge PRIVATE gpumem::gpumem)
  gpumem_warnings(dlpack_bridge)
  list(APPEND environment GPUMEM_TEST_BRIDGE=$<TARGET_FILE:dlpack_bridge>)
  gpumem_pytest(dlpack_numpy gpumem)
  gpumem_pytest(dlpack_gpu torch,cupy)
endif()
