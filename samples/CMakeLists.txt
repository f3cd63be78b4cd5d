# The samples use only the public API, through the shared library. Each checks its own answer.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(cache_folder ${CMAKE_CURRENT_BINARY_DIR}/cache)

# kiln_sample_test(TEST SAMPLE [ARGUMENT...])
function(kiln_sample_test test sample)
  add_test(NAME ${test} COMMAND sample_${sample} ${ARGN})
  set_tests_properties(${test} PROPERTIES
    ENVIRONMENT KILN_CACHE=${cache_folder}/${sample}.db FIXTURES_REQUIRED empty_sample_cache)
endfunction()

add_test(NAME sample_setup COMMAND ${CMAKE_COMMAND} -E rm -rf ${cache_folder})
set_tests_properties(sample_setup PROPERTIES FIXTURES_SETUP empty_sample_cache)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM sample)
  add_executable(sample_${sample} ${source})
  set_target_properties(sample_${sample} PROPERTIES OUTPUT_NAME ${sample})
  target_link_libraries(sample_${sample} PRIVATE kiln::kiln)
  # A sample that tunes takes its budget, in seconds.
  if(NOT sample MATCHES "^cuda_")
    kiln_sample_test(sample_${sample} ${sample} 1)
  endif()
endforeach()

add_subdirectory(gpt2)

kiln_sample_test(sample_linear_gelu_again linear_gelu 1)
set_tests_properties(sample_linear_gelu_again PROPERTIES
  DEPENDS sample_linear_gelu
  PASS_REGULAR_EXPRESSION "kernel came from the cache"
  FAIL_REGULAR_EXPRESSION "Wrong")

# The first stops at a count of configurations, however slow the machine. The second asks for a
# shorter search than that was, so the cache answers.
kiln_sample_test(sample_cuda_matmul cuda_matmul 600 128 8)
kiln_sample_test(sample_cuda_matmul_again cuda_matmul 0.01 128)
kiln_simulated_test(sample_cuda_matmul)
kiln_simulated_test(sample_cuda_matmul_again)
set_tests_properties(sample_cuda_matmul PROPERTIES
  PASS_REGULAR_EXPRESSION "through ([89]|[1-9][0-9]+) block configurations.*Right"
  FAIL_REGULAR_EXPRESSION "warning")
set_tests_properties(sample_cuda_matmul_again PROPERTIES
  DEPENDS sample_cuda_matmul
  PASS_REGULAR_EXPRESSION "winner came from the cache.*kernel came from the cache.*Right")
