# The optional peers, from their makers' Python packages:
#   pip install --target DIR librmm-cu13==26.10.0 torch==2.11.0 libkvikio-cu13==26.10.0
# Their own CMake packages are passed over: they would replace this project's CCCL and CUDA flags.
set(GPUMEM_BENCH_SITE_PACKAGES "" CACHE PATH
  "A folder of Python packages with librmm, torch or libkvikio, for gpumem_bench to compare with")
set(site "${GPUMEM_BENCH_SITE_PACKAGES}")
get_target_property(beside_program gpumem_bench RUNTIME_OUTPUT_DIRECTORY)
if(NOT beside_program)
  get_target_property(beside_program gpumem_bench BINARY_DIR)
endif()

function(gpumem_bench_module peer)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "INCLUDES;LIBRARIES")
  list(GET arg_LIBRARIES 0 main_library)
  if(NOT site OR NOT EXISTS "${main_library}")
    return()
  endif()
  set(module gpumem_bench_${peer})
  add_library(${module} MODULE ${peer}.cpp)
  set_target_properties(${module} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${beside_program}")
  target_include_directories(${module} PRIVATE ../..)
  target_include_directories(${module} SYSTEM BEFORE PRIVATE ${arg_INCLUDES})
  target_link_libraries(${module} PRIVATE ${arg_LIBRARIES} CUDA::cudart_static)
  gpumem_warnings(${module})
  add_dependencies(gpumem_bench ${module})
endfunction()

gpumem_bench_module(rmm
  INCLUDES "${site}/librmm/include" "${site}/librmm/include/rapids" "${site}/rapids_logger/include"
  LIBRARIES "${site}/librmm/lib64/librmm.so" "${site}/rapids_logger/lib64/librapids_logger.so")
gpumem_bench_module(torch
  INCLUDES "${site}/torch/include"
  LIBRARIES "${site}/torch/lib/libc10_cuda.so" "${site}/torch/lib/libc10.so")
gpumem_bench_module(kvikio
  INCLUDES "${site}/libkvikio/include" "${site}/nvidia/cu13/include" "${site}/rapids_logger/include"
  LIBRARIES "${site}/libkvikio/lib64/libkvikio.so" "${site}/rapids_logger/lib64/librapids_logger.so")
if(TARGET gpumem_bench_kvikio)
  target_compile_features(gpumem_bench_kvikio PRIVATE cxx_std_20)
  # As in its own build. The header of cuFile comes with PyTorch's packages.
  target_compile_definitions(gpumem_bench_kvikio PRIVATE
    KVIKIO_CUFILE_FOUND KVIKIO_CUFILE_VERSION_API_FOUND)
endif()
