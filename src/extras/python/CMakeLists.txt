if(WIN32)
  return()
endif()
# In a wheel the package's folder is the prefix. Otherwise the package lies in python/ beside the
# libraries, where it looks for them: built and installed.
include(GNUInstallDirs)

function(gpumem_add_to_package folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file("${file}" "${PROJECT_BINARY_DIR}/python/gpumem/${folder}/${name}" COPYONLY)
  endforeach()
  if(NOT SKBUILD)
    set(folder "${CMAKE_INSTALL_LIBDIR}/python/gpumem/${folder}")
  endif()
  install(FILES ${ARGN} DESTINATION "${folder}" COMPONENT python)
endfunction()

file(GLOB modules CONFIGURE_DEPENDS gpumem/*.py)
gpumem_add_to_package(. ${modules} "${CMAKE_CURRENT_SOURCE_DIR}/gpumem/py.typed")
# What the package compiles for the installed PyTorch.
file(GLOB extension CONFIGURE_DEPENDS ../torch/extension/* ../torch/shim.hpp)
gpumem_add_to_package(extension ${extension})
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/gpumem/*.h")
gpumem_add_to_package(extension/gpumem ${headers})
