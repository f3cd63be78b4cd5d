cmake_minimum_required(VERSION 3.22)
project(kiln VERSION 0.1.0 LANGUAGES C CXX)

option(KILN_TESTS "Build the tests and samples" ${PROJECT_IS_TOP_LEVEL})
option(KILN_WERROR "Treat compiler warnings as errors" ${PROJECT_IS_TOP_LEVEL})

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Dependencies)
include(Layers)

# Each layer uses only those before it.
add_subdirectory(support)
add_subdirectory(dsl)
add_subdirectory(cache)
add_subdirectory(schedules)
add_subdirectory(jit)
add_subdirectory(tuner)
add_subdirectory(io)
kiln_shared_library()
add_subdirectory(cli)

if(KILN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(samples)
  add_subdirectory(bench)
endif()
