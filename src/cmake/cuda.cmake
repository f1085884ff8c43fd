# What the library takes from the CUDA toolkit: its headers, and nvcc for the kernels' images.
# CMake's CUDA language stays off, since whatever nvcc compiles for the host needs the CUDA runtime.
if(SKBUILD)
  # pip has put NVIDIA's compiler among the build's packages.
  find_program(GPUMEM_NVCC nvcc PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES nvidia/cu13/bin NO_DEFAULT_PATH)
endif()
find_program(GPUMEM_NVCC NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH PATHS /usr/local/cuda
  PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(gpumem_nvcc "${GPUMEM_NVCC}")
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND gpumem_nvcc "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
endif()

execute_process(COMMAND ${gpumem_nvcc} --dryrun -x cu -E none
                ERROR_VARIABLE steps COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "INCLUDES=\"-I([^\"]*)" unused "${steps}")
find_path(GPUMEM_CUDA_HEADERS cudaTypedefs.h HINTS "${CMAKE_MATCH_1}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
file(STRINGS "${GPUMEM_CUDA_HEADERS}/cuda.h" toolkit REGEX "^#define CUDA_VERSION ")
if(NOT toolkit MATCHES " (1[2-9]|[2-9][0-9])[0-9][0-9][0-9]")
  message(FATAL_ERROR "gpumem needs the CUDA toolkit 12.0 or later, but found: ${toolkit}")
endif()

execute_process(COMMAND ${gpumem_nvcc} --list-gpu-code OUTPUT_VARIABLE codes COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9]+" gpumem_architectures "${codes}")
list(SORT gpumem_architectures COMPARE NATURAL)
list(GET gpumem_architectures 0 gpumem_oldest_architecture)
if(CMAKE_CUDA_ARCHITECTURES)
  set(gpumem_architectures ${CMAKE_CUDA_ARCHITECTURES})
elseif(NOT "$ENV{CUDAARCHS}" STREQUAL "")
  set(gpumem_architectures $ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS} CACHE STRING "GPU architectures to build kernels for")
else()
  list(TRANSFORM gpumem_architectures APPEND -real)
endif()

# gpumem_kernel_images(SOURCE OUTPUT) writes a C file that holds the kernels of SOURCE twice: as
# machine code for the chosen architectures, and as PTX for every other GPU and driver.
function(gpumem_kernel_images source output)
  set(targets "")
  foreach(architecture IN LISTS gpumem_architectures)
    if(architecture MATCHES "^([0-9]+[a-z]?)-virtual$")
      list(APPEND targets "-gencode=arch=compute_${CMAKE_MATCH_1},code=compute_${CMAKE_MATCH_1}")
    elseif(architecture MATCHES "^([0-9]+[a-z]?)(-real)?$")
      list(APPEND targets "-gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1}")
    else()
      list(APPEND targets "-arch=${architecture}")
    endif()
  endforeach()
  set(nvcc ${gpumem_nvcc} -Wno-deprecated-gpu-targets $<$<BOOL:${GPUMEM_WERROR}>:-Werror=all-warnings>)
  set(compile ${nvcc} -std=c++17 "-I${PROJECT_SOURCE_DIR}/include" "-I${PROJECT_SOURCE_DIR}/src" "${source}")
  set(oldest -arch=sm_${gpumem_oldest_architecture})
  set(embed "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_kernels.cmake")
  add_custom_command(OUTPUT "${output}" DEPENDS "${source}" "${embed}" DEPFILE kernels.d
    COMMAND ${compile} ${targets} -fatbin -o kernels.fatbin -MD -MF kernels.d -MT "${output}"
    COMMAND ${compile} ${oldest} -ptx -o kernels.ptx
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" -P "${embed}"
    # The assembler refuses any instruction that is newer than the marks that the PTX now has.
    COMMAND ${nvcc} ${oldest} -cubin kernels.ptx -o kernels.cubin
    COMMAND_EXPAND_LISTS VERBATIM COMMENT "Building the kernels' images")
endfunction()
