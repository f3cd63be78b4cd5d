add_subdirectory(gpu)

# scripts/bench builds and runs the rest.

find_package(OpenMP COMPONENTS CXX QUIET)
if(NOT OpenMP_CXX_FOUND)
  return()
endif()

add_executable(against_blas EXCLUDE_FROM_ALL against_blas.cpp blas.cpp epilogue.cpp turns.cpp)
set_target_properties(against_blas PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(against_blas PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(against_blas PRIVATE
  KILN_PROGRAMS="${PROJECT_SOURCE_DIR}/samples/programs")
target_link_libraries(against_blas PRIVATE kiln::kiln fmt::fmt OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

# The peers get their best form. With -ffast-math, exp becomes a call of the C library's vector one.
set(fastest -O3 -ffast-math -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND fastest -march=native -mprefer-vector-width=512)
endif()
set_source_files_properties(epilogue.cpp PROPERTIES COMPILE_OPTIONS "${fastest}")
