# The program behind scripts/replay, and the tests of what it relies on.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(gpt2 ${PROJECT_SOURCE_DIR}/samples/gpt2)
add_library(kiln_replay STATIC corpus.cpp record.cpp ${gpt2}/network.cpp ${gpt2}/weights.cpp)
target_link_libraries(kiln_replay PUBLIC kiln_test_random kiln_codegen)

add_executable(replay replay_main.cpp)
target_link_libraries(replay PRIVATE kiln_replay)
add_executable(test_replay determinism_test.cpp)
target_link_libraries(test_replay PRIVATE kiln_replay GTest::gmock_main)
add_test(NAME replay COMMAND test_replay --gtest_brief=1)
