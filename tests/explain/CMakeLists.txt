add_executable(test_explain counts_test.cpp diagnosis_test.cpp parts_test.cpp random_test.cpp
  report_test.cpp)
target_link_libraries(test_explain PRIVATE
  kiln_test_common kiln_test_random kiln_explain nlohmann_json::nlohmann_json GTest::gmock_main)
add_dependencies(test_explain kiln_cli kiln_simulator)

add_test(NAME explain COMMAND test_explain --gtest_brief=1 --gtest_filter=-OnTheSimulator.*)
add_test(NAME explain_cuda COMMAND test_explain --gtest_brief=1 --gtest_filter=OnTheSimulator.*)
set_tests_properties(explain explain_cuda PROPERTIES
  ENVIRONMENT KILN_CACHE=${PROJECT_BINARY_DIR}/tests/caches/explain.db)
kiln_simulated_test(explain_cuda)
