# How layers, programs and the shared library are built.

set(KILN_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize spells them")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Kiln needs NaN and infinity, whatever a project that embeds it chooses for its own code.
string(TOUPPER "${CMAKE_BUILD_TYPE}" kiln_build_type)
get_directory_property(kiln_inherited COMPILE_OPTIONS)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${kiln_build_type}} ${kiln_inherited}" MATCHES "-Ofast|-math")
  add_compile_options(-fno-fast-math)
endif()

# The reference interpreter must round every operation, on processors with FMA too.
add_compile_options(-Wall -Wextra -ffp-contract=off -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC warns of fields that a designated initialiser leaves to their defaults, which is how options
  # are meant to be written, and GCC 12 sees overlaps in std::string's operator+ that cannot happen.
  add_compile_options(-Wno-missing-field-initializers -Wno-restrict)
else()
  # Clang warns of a deprecated call inside the std::stable_sort of GCC 12's library.
  add_compile_options(-Wno-missing-field-initializers -Wno-deprecated-declarations)
endif()
if(KILN_WERROR)
  add_compile_options(-Werror)
endif()
if(KILN_SANITIZE)
  add_compile_options(-fsanitize=${KILN_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${KILN_SANITIZE})
endif()

# kiln_layer(NAME [EXCEPT subfolder...] [USES layer...] [LINKS library...])
#
# Makes the static library kiln_NAME of the .cpp files in and below the calling folder. What a layer
# USES is passed on to the layers above it; what it LINKS is its own affair.
function(kiln_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "EXCEPT;USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(folder IN LISTS layer_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  list(TRANSFORM layer_USES PREPEND kiln_)
  add_library(kiln_${name} STATIC ${sources})
  target_link_libraries(kiln_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LINKS})
  set_property(GLOBAL APPEND PROPERTY KILN_LAYERS kiln_${name})
endfunction()

# kiln_program(TARGET [FOLDER subfolder] FRONT source... LINKS library...)
#
# A program of the .cpp files in a folder. It holds only its FRONT. The rest, TARGET_body, goes into
# libkiln, so that a package has LLVM once. The front calls it through KILN_API functions that no
# public header declares.
function(kiln_program target)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "FOLDER" "FRONT;LINKS")
  file(GLOB body CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    ${CMAKE_CURRENT_SOURCE_DIR}/${program_FOLDER}/*.cpp)
  list(REMOVE_ITEM body ${program_FRONT})
  add_library(${target}_body OBJECT ${body})
  target_link_libraries(${target}_body PUBLIC ${program_LINKS})
  set_property(GLOBAL APPEND PROPERTY KILN_PROGRAM_BODIES ${target}_body)

  add_executable(${target} ${program_FRONT})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  if(KILN_STANDALONE)
    target_link_libraries(${target} PRIVATE ${target}_body)
  else()
    target_link_libraries(${target} PRIVATE kiln)
  endif()
endfunction()

# Rolls every layer into libkiln, which exports only what is marked KILN_API.
function(kiln_shared_library)
  get_property(layers GLOBAL PROPERTY KILN_LAYERS)
  add_library(kiln SHARED)
  add_library(kiln::kiln ALIAS kiln)
  foreach(layer IN LISTS layers)
    target_sources(kiln PRIVATE $<TARGET_OBJECTS:${layer}>)
  endforeach()
  get_property(bodies GLOBAL PROPERTY KILN_PROGRAM_BODIES)
  target_link_libraries(kiln PRIVATE ${bodies} ${layers})
  target_include_directories(kiln INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(kiln INTERFACE cxx_std_20)

  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(kiln PRIVATE LINKER:--exclude-libs,ALL LINKER:--version-script=${exports})
  # Its static objects last as long as the process: see support/exit.cpp.
  target_link_options(kiln PRIVATE LINKER:--wrap=__cxa_atexit LINKER:-z,nodelete)
  if(NOT KILN_SANITIZE)
    target_link_options(kiln PRIVATE LINKER:-z,defs)
  endif()
  set_target_properties(kiln PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports})

  # Whatever links the library may tune, so it needs the worker, which itself links the library.
  add_library(kiln_with_worker INTERFACE)
  add_dependencies(kiln_with_worker kiln-worker)
  set(is_worker $<STREQUAL:$<TARGET_PROPERTY:NAME>,kiln-worker>)
  target_link_libraries(kiln INTERFACE $<BUILD_INTERFACE:$<$<NOT:${is_worker}>:kiln_with_worker>>)
endfunction()

# Makes a test run on the simulated GPU. It needs NVRTC, so scripts/test knows it by its label.
function(kiln_simulated_test test)
  set_tests_properties(${test} PROPERTIES
    LABELS nvrtc
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/simulator)
endfunction()
