# Finds what Kiln is built from. scripts/build installs all of it on Debian and Ubuntu.

if(KILN_STATIC)
  list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES .a)
  set(Boost_USE_STATIC_LIBS ON)
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
set(kiln_fmt fmt::fmt)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
# Only the command line needs Boost, and a project that embeds Kiln can do without that.
if(PROJECT_IS_TOP_LEVEL)
  find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
else()
  find_package(Boost CONFIG QUIET COMPONENTS program_options)
endif()

find_path(KILN_DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
add_library(kiln_dlpack INTERFACE IMPORTED)
target_include_directories(kiln_dlpack INTERFACE ${KILN_DLPACK_INCLUDE})

find_path(KILN_XXHASH_INCLUDE xxhash.h REQUIRED)
find_library(KILN_XXHASH_LIBRARY xxhash REQUIRED)
add_library(kiln_xxhash INTERFACE IMPORTED)
target_include_directories(kiln_xxhash INTERFACE ${KILN_XXHASH_INCLUDE})
target_link_libraries(kiln_xxhash INTERFACE ${KILN_XXHASH_LIBRARY})

# libarchive reads .npz files. The shared one loads libxml2 and ICU for other formats, which adds
# milliseconds to the start of every process. Of the static one, only the zip reader is linked.
find_path(KILN_ARCHIVE_INCLUDE archive.h REQUIRED)
find_library(KILN_ARCHIVE_LIBRARY NAMES libarchive.a archive REQUIRED)
add_library(kiln_libarchive INTERFACE IMPORTED)
target_include_directories(kiln_libarchive INTERFACE ${KILN_ARCHIVE_INCLUDE})
target_link_libraries(kiln_libarchive INTERFACE ${KILN_ARCHIVE_LIBRARY})
if(KILN_ARCHIVE_LIBRARY MATCHES "\\.a$")
  foreach(library IN ITEMS bz2 lzma zstd nettle)
    find_library(KILN_${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(kiln_libarchive INTERFACE ${KILN_${library}_LIBRARY})
  endforeach()
  target_link_libraries(kiln_libarchive INTERFACE ZLIB::ZLIB)
endif()

# LLVM's package accepts only its exact version, so "19 or later" cannot be asked of find_package,
# and a distribution's default may be older. Take the newest one installed unless LLVM_DIR is given.
set(kiln_oldest_llvm 19)
if(NOT LLVM_DIR)
  file(GLOB kiln_llvm_packages /usr/lib/llvm-*/lib/cmake/llvm/LLVMConfig.cmake)
  list(SORT kiln_llvm_packages COMPARE NATURAL ORDER DESCENDING)
  foreach(package IN LISTS kiln_llvm_packages)
    if(package MATCHES "llvm-([0-9]+)/" AND CMAKE_MATCH_1 GREATER_EQUAL kiln_oldest_llvm)
      cmake_path(GET package PARENT_PATH folder)
      set(LLVM_DIR ${folder} CACHE PATH "The folder that holds LLVMConfig.cmake" FORCE)
      break()
    endif()
  endforeach()
endif()
find_package(LLVM CONFIG REQUIRED)
if(LLVM_VERSION_MAJOR LESS kiln_oldest_llvm)
  set(found "${LLVM_PACKAGE_VERSION} in ${LLVM_DIR}")
  unset(LLVM_DIR CACHE)
  message(FATAL_ERROR "Kiln needs LLVM ${kiln_oldest_llvm} or later, but found ${found}. "
                      "Install llvm-${kiln_oldest_llvm}-dev, or set LLVM_DIR.")
endif()

# Static components start faster than libLLVM.so, and their symbols can be hidden, so that Kiln
# works beside another LLVM in one process.
llvm_map_components_to_libnames(kiln_llvm_libraries
  orcjit passes irreader x86codegen x86asmparser aarch64codegen aarch64asmparser)
add_library(kiln_llvm INTERFACE IMPORTED)
target_include_directories(kiln_llvm INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(kiln_llvm INTERFACE ${kiln_llvm_libraries})

# A project that embeds Kiln chooses its own tools.
if(PROJECT_IS_TOP_LEVEL)
  find_program(KILN_CCACHE ccache)
  if(KILN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${KILN_CCACHE})
  endif()

  # lld links LLVM in a second. LLVM's own folder has it under the name that the compiler wants.
  include(CheckLinkerFlag)
  set(kiln_lld -fuse-ld=lld)
  if(EXISTS ${LLVM_TOOLS_BINARY_DIR}/ld.lld)
    list(APPEND kiln_lld -B${LLVM_TOOLS_BINARY_DIR})
  endif()
  check_linker_flag(CXX "${kiln_lld}" KILN_HAS_LLD)
  if(KILN_HAS_LLD)
    add_link_options(${kiln_lld})
  endif()
endif()
