# samples/gpt2, on a tiny random model. Without ICU there is no sample.

find_package(ICU QUIET COMPONENTS i18n uc data)
if(NOT ICU_FOUND)
  return()
endif()

add_executable(test_gpt2 command_test.cpp model_test.cpp tiny_model.cpp tokenizer_test.cpp)
target_link_libraries(test_gpt2 PRIVATE gpt2_model kiln_test_common GTest::gmock_main)
target_compile_definitions(test_gpt2 PRIVATE GPT2_PROGRAM="$<TARGET_FILE:gpt2>")
add_dependencies(test_gpt2 gpt2)

add_test(NAME gpt2 COMMAND test_gpt2 --gtest_brief=1 --gtest_filter=-Cuda*)
add_test(NAME gpt2_cuda COMMAND test_gpt2 --gtest_brief=1 --gtest_filter=Cuda*)
kiln_simulated_test(gpt2_cuda)
set_tests_properties(gpt2 gpt2_cuda PROPERTIES
  ENVIRONMENT KILN_CACHE=${PROJECT_BINARY_DIR}/tests/caches/gpt2.db)
