add_executable(watched_program program.cpp)
target_link_libraries(watched_program PRIVATE gpumem::gpumem Threads::Threads ${CMAKE_DL_LIBS})
add_library(leaky_plugin MODULE leaky_plugin.c)
target_link_libraries(leaky_plugin PRIVATE gpumem::gpumem Threads::Threads)
add_library(printing_profiler MODULE profiler.c)
target_include_directories(printing_profiler SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
add_executable(poke poke.cu)
target_link_libraries(poke PRIVATE gpumem::gpumem)
foreach(target watched_program leaky_plugin printing_profiler poke)
  gpumem_warnings(${target})
endforeach()

string(CONCAT at_exit "overrun: 1 byte changed from offset 10 of a pinned block.*"
  "gpumem: 3 blocks never freed.*of 1000 bytes[^\n]*labelled \"cache\"\n  allocated at\n"
  ".*gpumem_malloc [^\n]*\n    [^\n]*watched_program\\+0x")
gpumem_output_test(inspect.reports_at_exit 0 "${at_exit}" watched_program leak)
set_tests_properties(inspect.reports_at_exit PROPERTIES
  ENVIRONMENT "GPUMEM_BACKEND=auto;GPUMEM_DEBUG=1")

gpumem_output_test(inspect.unloaded_plugin 0 "201 blocks never freed.*leaky_plugin.so\\+0x"
  watched_program plugin $<TARGET_FILE:leaky_plugin>)
set_tests_properties(inspect.unloaded_plugin PROPERTIES
  ENVIRONMENT "GPUMEM_BACKEND=host;GPUMEM_DEBUG=1")

gpumem_output_test(inspect.profiler_ranges 0 "range: take a segment.*range: wait for the device"
  watched_program mapping)
set_tests_properties(inspect.profiler_ranges PROPERTIES
  ENVIRONMENT "GPUMEM_BACKEND=host;NVTX_INJECTION64_PATH=$<TARGET_FILE:printing_profiler>")

if(NOT GPUMEM_SANITIZE)
  add_test(NAME inspect.compute_sanitizer
    COMMAND on_gpu ${CMAKE_CURRENT_SOURCE_DIR}/under_sanitizer.sh $<TARGET_FILE:poke>)
  set_tests_properties(inspect.compute_sanitizer PROPERTIES LABELS gpu TIMEOUT 120 SKIP_RETURN_CODE 77)
endif()
