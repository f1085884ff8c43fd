# Install rules, find_package and pkg-config files, and CPack. Nothing installed names CUDA or an
# absolute path, so the tree can be moved, and used on a machine without the toolkit.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The headers without the library, for code that loads it at run time.
add_library(gpumem_loader INTERFACE)
add_library(gpumem::loader ALIAS gpumem_loader)
set_target_properties(gpumem_loader PROPERTIES EXPORT_NAME loader)
target_include_directories(gpumem_loader INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(gpumem_loader INTERFACE GPUMEM_DLOPEN)
target_link_libraries(gpumem_loader INTERFACE ${CMAKE_DL_LIBS})

set(package_dir "${PROJECT_BINARY_DIR}/package")
set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/gpumem")

install(TARGETS gpumem gpumem_loader EXPORT gpumem-targets
  LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT gpumem
  RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}" COMPONENT gpumem
  ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT gpumem
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/gpumem"
  DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" COMPONENT gpumem)

# The targets depend on no other package, so their file is the whole configuration.
install(EXPORT gpumem-targets NAMESPACE gpumem:: FILE gpumemConfig.cmake
  DESTINATION "${config_dir}" COMPONENT gpumem)
# The API only grows, so any newer release serves.
write_basic_package_version_file("${package_dir}/gpumemConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion)
install(FILES "${package_dir}/gpumemConfigVersion.cmake"
  DESTINATION "${config_dir}" COMPONENT gpumem)

file(RELATIVE_PATH includedir_from_libdir
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/gpumem.pc.in" "${package_dir}/gpumem.pc" @ONLY)
install(FILES "${package_dir}/gpumem.pc"
  DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT gpumem)

# CPack's settings are global, so they belong to the outermost project.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ DEB)
endif()
string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
set(CPACK_PACKAGE_VENDOR gpumem)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU memory for code that is not CUDA code")
set(CPACK_PACKAGE_DESCRIPTION
  "Allocates and copies GPU memory through a C ABI and thin C++ wrappers.")
if(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT "The gpumem authors")
endif()
set(CPACK_PACKAGE_FILE_NAME "gpumem-${PROJECT_VERSION}-${system}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
# dpkg-shlibdeps would name this system's libraries, even for a build against older ones.
if(NOT CPACK_DEBIAN_PACKAGE_DEPENDS)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
# Lets other packages depend on this one, and runs ldconfig on installation.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
