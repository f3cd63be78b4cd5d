# Exported kernels, called from C, in turns with the JIT's. bench/export/run runs it.

set(programs ${PROJECT_SOURCE_DIR}/samples/programs)
kiln_export(linear_gelu PROGRAM ${programs}/linear_gelu.kiln)
kiln_export(tiny_add PROGRAM ${programs}/tiny_add.kiln)

add_executable(exported EXCLUDE_FROM_ALL exported.cpp calls.c ../turns.cpp)
set_target_properties(exported PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(exported PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(exported PRIVATE KILN_PROGRAMS="${programs}")
target_link_libraries(exported PRIVATE kiln::kiln fmt::fmt linear_gelu tiny_add)
