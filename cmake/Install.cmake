# What cmake --install and CPack put in a prefix. Every path in it is relative, so it can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(kiln_package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kiln)
# The library looks here. Releases can share a prefix, and each needs its own worker.
set(kiln_worker_folder ${CMAKE_INSTALL_LIBDIR}/kiln-${PROJECT_VERSION})

# The way from one installed folder to another.
function(kiln_path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from} OUTPUT_VARIABLE path)
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# kiln_install_program(TARGET FOLDER COMPONENT [argument of install()...])
function(kiln_install_program target folder component)
  kiln_path_between(to_library ${folder} ${CMAKE_INSTALL_LIBDIR})
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_library})
  install(TARGETS ${target} ${ARGN} RUNTIME DESTINATION ${folder} COMPONENT ${component})
endfunction()

install(TARGETS kiln EXPORT kiln
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT kiln
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/kiln
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT kiln)
kiln_install_program(kiln-worker ${kiln_worker_folder} kiln)
if(TARGET kiln::cli)
  set_target_properties(kiln_cli PROPERTIES EXPORT_NAME cli)
  kiln_install_program(kiln_cli ${CMAKE_INSTALL_BINDIR} kiln EXPORT kiln)
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/kiln
  COMPONENT kiln PATTERN site EXCLUDE)

# find_package(kiln). What is public stays, so any later release will do.
install(EXPORT kiln NAMESPACE kiln:: FILE KilnTargets.cmake
  DESTINATION ${kiln_package_folder} COMPONENT kiln)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/kiln-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
file(GLOB kiln_public_modules CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/Kiln*.cmake)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/kiln-config.cmake ${kiln_public_modules}
              ${PROJECT_BINARY_DIR}/package/kiln-config-version.cmake
  DESTINATION ${kiln_package_folder} COMPONENT kiln)

# pkg-config.
kiln_path_between(to_headers ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_INCLUDEDIR})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/package/kiln.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@to_headers@

Name: kiln
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lkiln
]])
install(FILES ${PROJECT_BINARY_DIR}/package/kiln.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT kiln)

# It links the site's own MPI, so it is in no package.
if(TARGET kiln-mpi)
  kiln_install_program(kiln-mpi ${CMAKE_INSTALL_BINDIR} mpi)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(Debian)
endif()
