add_executable(gpu_tests cuda_platform.cu green_context_test.cpp guest_test.cpp quirks_hook.cpp)
gpumem_unity(gpu_tests guest.cpp cpp$)
target_link_libraries(gpu_tests PRIVATE contract_suite profile_suite gpumem::gpumem CUDA::cudart_static)
target_link_options(gpu_tests PRIVATE LINKER:--export-dynamic-symbol=dlopen)
set_target_properties(gpu_tests PROPERTIES
  BUILD_RPATH "${CMAKE_CURRENT_BINARY_DIR}" RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
gpumem_warnings(gpu_tests)
gpumem_host_flags(gpu_tests -O1)
catch_discover_tests(gpu_tests TEST_PREFIX "gpu: " DISCOVERY_MODE PRE_TEST
                     PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 4)

# The stand-in's quirks in front of the real driver; see quirks_hook.cpp.
add_library(quirks_over_cuda MODULE ../stand_in/over_cuda.cpp ../stand_in/profiles.cpp ../stand_in/quirks.cpp)
gpumem_unity(quirks_over_cuda over_cuda.cpp cpp$)
gpumem_driver_library(quirks_over_cuda)
target_link_libraries(quirks_over_cuda PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(gpu_tests quirks_over_cuda)
