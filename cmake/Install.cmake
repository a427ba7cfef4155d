# What outside projects find: the libraries, the headers, a CMake package and pkg-config files.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Ferrule)
set(generated ${PROJECT_BINARY_DIR}/package)
list(GET MLIR_INCLUDE_DIRS 0 FERRULE_MLIR_INCLUDE_DIR)

install(TARGETS ferrule ferrule-rt)
install(DIRECTORY include/ferrule TYPE INCLUDE)

configure_package_config_file(cmake/package/FerruleConfig.cmake.in ${generated}/FerruleConfig.cmake
  INSTALL_DESTINATION ${package_dir}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(${generated}/FerruleConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${generated}/FerruleConfig.cmake ${generated}/FerruleConfigVersion.cmake
  cmake/package/FerruleHelpers.cmake cmake/package/lit.site.cfg.py.in DESTINATION ${package_dir})

# Paths start from the file's own folder, so that the prefix can be chosen late, or moved.
file(RELATIVE_PATH FERRULE_PC_INCLUDE_DIR
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library ferrule ferrule-rt)
  configure_file(cmake/package/${library}.pc.in ${generated}/${library}.pc @ONLY)
  install(FILES ${generated}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
