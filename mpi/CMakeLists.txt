# The command line with another main(). Only this program links MPI.
add_executable(kiln-mpi main.cpp "$<FILTER:$<TARGET_OBJECTS:kiln_cli>,EXCLUDE,/main[.]cpp[.]o>")
target_include_directories(kiln-mpi PRIVATE ${PROJECT_SOURCE_DIR})
get_target_property(libraries kiln_cli LINK_LIBRARIES)
target_link_libraries(kiln-mpi PRIVATE ${libraries} MPI::MPI_CXX)
add_dependencies(kiln-mpi kiln_cli)
