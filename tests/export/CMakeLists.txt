# Exported kernels, called from C.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_export ${sources})
target_link_libraries(test_export PRIVATE
  kiln_test_common kiln_test_random kiln_export kiln_tuner GTest::gmock_main
  nlohmann_json::nlohmann_json)
target_compile_definitions(test_export PRIVATE KILN_CMAKE="${CMAKE_COMMAND}")
add_dependencies(test_export kiln_cli kiln_simulator)

# Each part is a test of its own, so that CTest's summary names any that lacked what it needs.
foreach(part Command Answers Verdicts Processors Arm Cuda Hopper)
  string(TOLOWER export_${part} name)
  add_test(NAME ${name} COMMAND test_export --gtest_filter=Export${part}.*)
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  \\] 0 tests\\.\n\\[  SKIPPED")
endforeach()
kiln_simulated_test(export_cuda)
kiln_simulated_test(export_hopper)

# A C program that tries each promise of the header. It is linked as C, with no C++ runtime.
kiln_export(layer PROGRAM programs/layer.kiln DYNAMIC M K N THREADS 4)
kiln_export(pick PROGRAM programs/pick.kiln)
kiln_export(put PROGRAM programs/put.kiln)
kiln_export(shift PROGRAM programs/shift.kiln DYNAMIC N L)
kiln_export(wide PROGRAM programs/wide.kiln SIZES N=300000 THREADS 4)

add_library(export_plugin MODULE plugin.c)
target_link_libraries(export_plugin PRIVATE wide)
add_executable(export_promises promises.c)
target_link_libraries(export_promises PRIVATE layer pick put shift wide m ${CMAKE_DL_LIBS})
target_link_options(export_promises PRIVATE LINKER:--wrap=posix_memalign,--wrap=calloc)
target_compile_definitions(export_promises PRIVATE PLUGIN="$<TARGET_FILE:export_plugin>")
if(KILN_SANITIZE)
  target_compile_definitions(export_promises PRIVATE SANITIZED)
endif()
add_dependencies(export_promises export_plugin)
# ThreadSanitizer cannot see the runtime's atomics, and so takes what they order for races.
if(NOT KILN_SANITIZE MATCHES "thread")
  add_test(NAME export_promises COMMAND export_promises)
endif()
