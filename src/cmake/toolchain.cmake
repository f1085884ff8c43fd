# Language levels, warnings and sanitizers.
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

if(WIN32)
  set(gpumem_os os/windows)
  set(gpumem_export_mark "[[gnu::dllexport]]")
  # A program finds its DLLs beside it, and those need nothing beside them.
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  add_link_options(-static)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN __USE_MINGW_ANSI_STDIO=1)
  # GCC warns of the hidden visibility that it gives local types itself.
  add_compile_options(-Wno-attributes)
  # GCC cannot align the stack to 32 bytes there, but moves vectors as if it had.
  add_compile_options(-Wa,-mbig-obj,-muse-unaligned-vector-move)
else()
  set(gpumem_os os/linux)
  set(gpumem_export_mark "[[gnu::visibility(\"default\")]]")
endif()

function(gpumem_host_flags target)
  foreach(flag IN LISTS ARGN)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${flag}>"
                                             "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${flag}>")
  endforeach()
endfunction()

function(gpumem_warnings target)
  gpumem_host_flags(${target} -Wall -Wextra -Wshadow -Wconversion)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:C,CXX>:-Wpedantic>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${GPUMEM_WERROR})
endfunction()

# The unwinder stays shared, since exceptions pass through callers' frames.
function(gpumem_link_runtime target)
  if(GPUMEM_STATIC_RUNTIME)
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
endfunction()

# gpumem_unity(TARGET FILE PATTERN) compiles the target's sources that match PATTERN as one FILE.
# Most of a short file's time goes on its headers, so that is several times faster.
function(gpumem_unity target file pattern)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "${pattern}")
  list(FILTER sources EXCLUDE REGEX "/unity/")
  set(includes "")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    set_source_files_properties("${source}" PROPERTIES HEADER_FILE_ONLY ON)
    string(APPEND includes "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  set(file "${CMAKE_CURRENT_BINARY_DIR}/unity/${file}")
  file(GENERATE OUTPUT "${file}" CONTENT "${includes}")
  target_sources(${target} PRIVATE "${file}")
endfunction()

# -O1 compiles instrumented code much faster than -O3, and removes fewer of the accesses to check.
string(REPLACE "," ";" sanitizers "${GPUMEM_SANITIZE}")
foreach(sanitizer IN LISTS sanitizers)
  foreach(flag -fsanitize=${sanitizer} -fno-sanitize-recover=all -g1 -O1)
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${flag}>"
                        "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${flag}>")
  endforeach()
  add_link_options($<HOST_LINK:-fsanitize=${sanitizer}>)
endforeach()
