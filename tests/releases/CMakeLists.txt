# Programs that are compiled against the headers of each release, and run on the current library.
set(examples "${PROJECT_SOURCE_DIR}/docs/examples")

function(gpumem_release_test release name source)
  set(program old_${release}_${name})
  add_executable(${program} "${source}")
  target_include_directories(${program} PRIVATE ${release}/include)
  # LINK_ONLY keeps the current headers off the include path.
  target_link_libraries(${program} PRIVATE $<LINK_ONLY:gpumem::gpumem> ${ARGN})
  gpumem_host_flags(${program} -O0)
  gpumem_test_on_both_back_ends(release_${release}.${name} ${program})
endfunction()

foreach(release 1.0.0 1.1.0)
  # A rename or a reformat that sweeps the whole tree must not reach the copy.
  add_test(NAME release_${release}.headers_unchanged COMMAND sha256sum --check --quiet SHA256SUMS
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/${release}")
  gpumem_release_test(${release} structs structs_test.c ${CMAKE_DL_LIBS})
  gpumem_warnings(old_${release}_structs)
endforeach()

# The sanitizers run the examples with the current headers already.
if(GPUMEM_SANITIZE)
  return()
endif()

# Before an example takes up a later feature, copy it to the release's folder and name the copy here.
gpumem_release_test(1.0.0 c_quick_start 1.0.0/quick_start.c)
gpumem_release_test(1.0.0 c_share_block "${examples}/interop/share_block.c")
gpumem_release_test(1.0.0 cpp_port_gtsam_points "${examples}/port_gtsam_points.cpp" Eigen3::Eigen)
gpumem_release_test(1.0.0 cpp_port_mqforce 1.0.0/port_mqforce.cpp)
gpumem_release_test(1.0.0 cpp_port_optix 1.0.0/port_optix.cpp)
foreach(example quick_start port_pypo port_smart_pointers)
  gpumem_release_test(1.0.0 cpp_${example} "${examples}/${example}.cpp")
endforeach()

gpumem_release_test(1.1.0 cpp_large_map "${examples}/large_map.cpp")
