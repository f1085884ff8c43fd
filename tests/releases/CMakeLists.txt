# Programs that are compiled against the headers of 1.0.0, and run on the current library.
set(release "${CMAKE_CURRENT_SOURCE_DIR}/1.0.0")

# A rename or a reformat that sweeps the whole tree must not reach the copy.
add_test(NAME release_1.0.0.headers_unchanged
  COMMAND sha256sum --check --quiet SHA256SUMS WORKING_DIRECTORY "${release}")

function(gpumem_release_test name source)
  add_executable(old_${name} "${source}")
  target_include_directories(old_${name} PRIVATE "${release}/include")
  # LINK_ONLY keeps the current headers off the include path.
  target_link_libraries(old_${name} PRIVATE $<LINK_ONLY:gpumem::gpumem> ${ARGN})
  gpumem_host_flags(old_${name} -O0)
  gpumem_test_on_both_back_ends(release_1.0.0.${name} old_${name})
endfunction()

gpumem_release_test(structs structs_test.c ${CMAKE_DL_LIBS})
gpumem_warnings(old_structs)

# The sanitizers run the examples with the current headers already.
if(GPUMEM_SANITIZE)
  return()
endif()

# Before an example takes up a later feature, copy it to 1.0.0/ and name the copy here.
set(examples "${PROJECT_SOURCE_DIR}/docs/examples")
gpumem_release_test(c_quick_start "${release}/quick_start.c")
gpumem_release_test(c_share_block "${examples}/interop/share_block.c")
gpumem_release_test(cpp_port_gtsam_points "${examples}/port_gtsam_points.cpp" Eigen3::Eigen)
gpumem_release_test(cpp_port_mqforce "${release}/port_mqforce.cpp")
gpumem_release_test(cpp_port_optix "${release}/port_optix.cpp")
foreach(example quick_start port_pypo port_smart_pointers)
  gpumem_release_test(cpp_${example} "${examples}/${example}.cpp")
endforeach()
