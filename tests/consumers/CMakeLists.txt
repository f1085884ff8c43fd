# Each folder here is a project of its own, which try_package.sh builds against the package.
function(gpumem_consumer_test name)
  add_test(NAME consumers.${name} COMMAND ${with_tools}
    "${CMAKE_CURRENT_SOURCE_DIR}/try_package.sh" "${PROJECT_BINARY_DIR}" ${ARGN})
  set_tests_properties(consumers.${name} PROPERTIES
    LABELS package TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT GPUMEM_BACKEND=host)
endfunction()

foreach(project c99 cpp plugins)
  gpumem_consumer_test(${project} find_package ${project})
endforeach()
foreach(way pkg_config tarball deb oldest_cuda)
  gpumem_consumer_test(${way} ${way})
endforeach()
if(TARGET gpumem_command)
  gpumem_consumer_test(command installed_command)
endif()
gpumem_consumer_test(fetch_content fetch_content "${CMAKE_CUDA_COMPILER}")
# These two build the library, on every core.
set_tests_properties(consumers.fetch_content consumers.oldest_cuda PROPERTIES RUN_SERIAL ON)

# Builds everywhere, and fails if it cannot; the run is skipped without a GPU.
gpumem_consumer_test(cuda with_cuda "${CMAKE_CUDA_COMPILER}" $<TARGET_FILE:on_gpu>)
set_tests_properties(consumers.cuda PROPERTIES LABELS "package;gpu")

# Installing and packing write lists of files into the build folder.
get_directory_property(consumer_tests TESTS)
list(FILTER consumer_tests EXCLUDE REGEX "fetch_content|oldest_cuda")
set_tests_properties(${consumer_tests} PROPERTIES RESOURCE_LOCK install_manifest)
