# The simulated GPU, which docs/simulator.md describes. It is built as libcuda.so.1 in a folder of
# its own, so that only a program that is pointed there finds it.

file(GLOB sources CONFIGURE_DEPENDS ptx/*.cpp machine/*.cpp instructions/*.cpp driver/*.cpp)
add_library(kiln_simulator SHARED ${sources})
set_target_properties(kiln_simulator PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)
target_include_directories(kiln_simulator PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_simulator PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# Queued work and the exported functions' addresses must outlive a dlclose, as with the real driver.
target_link_options(kiln_simulator PRIVATE LINKER:-z,nodelete)
target_compile_options(kiln_simulator PRIVATE -O2 -fno-math-errno)

# Without these, each lane's fused multiply-add is a call.
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v3\"); }" KILN_HOST_HAS_AVX2)
if(KILN_HOST_HAS_AVX2)
  target_compile_options(kiln_simulator PRIVATE -march=x86-64-v3)
endif()

file(GLOB sources CONFIGURE_DEPENDS tests/*.cpp)
add_executable(test_simulator ${sources})
target_link_libraries(test_simulator PRIVATE
  kiln_simulator kiln_test_common nlohmann_json::nlohmann_json GTest::gmock_main ${CMAKE_DL_LIBS})
target_compile_definitions(test_simulator PRIVATE
  KILN_ORACLES="${PROJECT_BINARY_DIR}/oracles" KILN_GENERATOR="${PROJECT_SOURCE_DIR}/codegen/cuda")
# Each part is a test of its own, so that CTest's summary names any that lacked what it needs.
foreach(part Driver Instructions Checks Oracles Hopper HopperOracles HopperForms Clusters)
  string(TOLOWER simulator_${part} name)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/simulate
    $<TARGET_FILE:test_simulator> --gtest_filter=${part}.*)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT KILN_BUILD=${PROJECT_BINARY_DIR} SKIP_REGULAR_EXPRESSION "ALL SKIPPED")
endforeach()
