# With KILN_STATIC, Kiln needs nothing at run time but the libraries of C and C++.
# Dependencies.cmake has already asked for archives where it could; this does the rest.

# Whatever calls libkiln must share its C++ library, so this is only for programs that do not.
if(KILN_STANDALONE)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()

# LLVM's package names the shared zstd.
if(TARGET zstd::libzstd_static AND NOT TARGET zstd::libzstd_shared)
  add_library(zstd::libzstd_shared ALIAS zstd::libzstd_static)
endif()

# Debian has no archive of fmt, but its headers hold the whole library.
get_target_property(kiln_fmt_type fmt::fmt TYPE)
if(kiln_fmt_type STREQUAL "SHARED_LIBRARY")
  set(source ${PROJECT_BINARY_DIR}/static_fmt.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <fmt/format.h>\n")
  add_library(kiln_static_fmt STATIC ${source})
  target_link_libraries(kiln_static_fmt PRIVATE fmt::fmt-header-only)
  target_compile_options(kiln_static_fmt PRIVATE -fkeep-inline-functions)
  target_compile_definitions(kiln_static_fmt INTERFACE
    $<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>)
  target_include_directories(kiln_static_fmt SYSTEM INTERFACE
    $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  set(kiln_fmt kiln_static_fmt)
endif()

# Debian's archive of bzip2 refers to the standard streams in a way that only an executable may. So
# a copy of it is linked, which has hidden variables in their place.
if(KILN_bz2_LIBRARY MATCHES "\\.a$")
  set(copy ${PROJECT_BINARY_DIR}/static_bz2.a)
  set(source ${PROJECT_BINARY_DIR}/static_bz2_streams.cpp)
  set(text "#include <cstdio>\n")
  set(renames "")
  foreach(stream IN ITEMS stdin stdout stderr)
    string(APPEND text "FILE* kiln_bz2_${stream} = ${stream};\n")
    list(APPEND renames --redefine-sym ${stream}=kiln_bz2_${stream})
  endforeach()
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}")
  execute_process(COMMAND ${CMAKE_OBJCOPY} ${renames} ${KILN_bz2_LIBRARY} ${copy}.new
    COMMAND_ERROR_IS_FATAL ANY)
  file(COPY_FILE ${copy}.new ${copy} ONLY_IF_DIFFERENT)
  add_library(kiln_bz2_streams STATIC ${source})
  get_target_property(libraries kiln_libarchive INTERFACE_LINK_LIBRARIES)
  string(REPLACE ${KILN_bz2_LIBRARY} "${copy};kiln_bz2_streams" libraries "${libraries}")
  set_target_properties(kiln_libarchive PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
endif()
