option(GPUMEM_BUILD_COMMAND "Build the gpumem command" ${PROJECT_IS_TOP_LEVEL})
if(NOT GPUMEM_BUILD_COMMAND)
  return()
endif()
# It is headers alone, and PyPI's package of it has no file for find_package.
find_path(GPUMEM_JSON_HEADERS nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include NO_CMAKE_FIND_ROOT_PATH)
if(NOT GPUMEM_JSON_HEADERS)
  message(STATUS "The gpumem command is left out: it needs nlohmann_json 3.11")
  return()
endif()

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/page.css ${page}/page.js)
file(READ ${page}/page.css style)
file(READ ${page}/page.js script)
configure_file(${page}/page.hpp.in page.hpp @ONLY)

# All that reads a trace, apart from the program so that it can be fuzzed.
add_library(gpumem_traces STATIC advice.cpp census.cpp chrome.cpp graph_holdings.cpp reader.cpp
                                 summary.cpp terminal.cpp)
gpumem_unity(gpumem_traces traces.cpp cpp$)
target_include_directories(gpumem_traces PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_include_directories(gpumem_traces SYSTEM PUBLIC "${GPUMEM_JSON_HEADERS}")

add_executable(gpumem_command info.cpp main.cpp replay.cpp report.cpp speed.cpp trace_files.cpp
                              ../../${gpumem_os}/console.cpp ../../${gpumem_os}/library.cpp)
gpumem_unity(gpumem_command command.cpp "^[a-z_]*.cpp$")
target_include_directories(gpumem_command PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpumem_command PRIVATE
  gpumem_traces gpumem::gpumem Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(gpumem_command SYSTEM PRIVATE "${GPUMEM_CUDA_HEADERS}")
gpumem_link_runtime(gpumem_command)
gpumem_warnings(gpumem_traces)
gpumem_warnings(gpumem_command)

include(GNUInstallDirs)
file(RELATIVE_PATH libdir_from_bindir "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(gpumem_command PROPERTIES OUTPUT_NAME gpumem
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH "$ORIGIN/${libdir_from_bindir}")
install(TARGETS gpumem_command RUNTIME COMPONENT gpumem)
