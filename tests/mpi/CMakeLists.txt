if(NOT TARGET kiln-mpi OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()

add_executable(test_mpi mpi_test.cpp)
target_link_libraries(test_mpi PRIVATE kiln_test_common kiln_jit GTest::gmock_main)
target_compile_definitions(test_mpi PRIVATE KILN_MPIEXEC="${MPIEXEC_EXECUTABLE}")
add_dependencies(test_mpi kiln-mpi kiln_cli)
add_test(NAME mpi COMMAND test_mpi --gtest_brief=1)
