# A user's project. scripts/check-packages builds it against an installed Kiln, or, given KILN_URL,
# with FetchContent.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

if(KILN_URL)
  include(FetchContent)
  FetchContent_Declare(kiln GIT_REPOSITORY ${KILN_URL} GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
else()
  find_package(kiln 999 QUIET)
  if(kiln_FOUND)
    message(FATAL_ERROR "Kiln ${kiln_VERSION} passes for a later release")
  endif()
  find_package(kiln 0.1 REQUIRED)
endif()

add_executable(main_job main_job.cpp)
target_link_libraries(main_job PRIVATE kiln::kiln)

if(NOT KILN_URL)
  kiln_export(cos_cos PROGRAM ../cos_cos.kiln DYNAMIC N SIZES N=4096 TUNE 1s)
  add_executable(exported exported.c)
  target_link_libraries(exported PRIVATE cos_cos)
endif()

# Kiln keeps its tests and its flags to itself.
if(TARGET kiln_test_common OR TARGET sample_first_kernel OR TARGET kiln-mpi)
  message(FATAL_ERROR "Kiln added its tests or samples to this project")
endif()
file(GENERATE OUTPUT imposed CONTENT "$<TARGET_PROPERTY:main_job,COMPILE_OPTIONS>\
$<TARGET_PROPERTY:main_job,COMPILE_DEFINITIONS>$<TARGET_PROPERTY:main_job,LINK_OPTIONS>")
