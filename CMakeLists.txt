cmake_minimum_required(VERSION 3.22)
project(kiln VERSION 0.1.0 LANGUAGES C CXX)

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
add_subdirectory(cli)
