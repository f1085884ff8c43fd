if(WIN32)
  return()
endif()
include(GNUInstallDirs)

add_library(gpumem_torch SHARED blocks.cpp cupy.cpp shim.cpp)
gpumem_unity(gpumem_torch adaptors.cpp cpp$)
target_link_libraries(gpumem_torch PUBLIC gpumem::gpumem)
gpumem_warnings(gpumem_torch)
gpumem_link_runtime(gpumem_torch)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(gpumem_torch PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete)
set_target_properties(gpumem_torch PROPERTIES
  LINK_DEPENDS "${exports}" INSTALL_RPATH "$ORIGIN" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

install(TARGETS gpumem_torch LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT python)
