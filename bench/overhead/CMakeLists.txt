add_executable(call_overhead EXCLUDE_FROM_ALL call_overhead.cpp ../turns.cpp)
set_target_properties(call_overhead PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(call_overhead PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(call_overhead PRIVATE kiln::kiln fmt::fmt)
