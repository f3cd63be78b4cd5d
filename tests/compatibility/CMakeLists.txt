# A release's folder is never edited. tests/python/test_compatibility.py runs the Python programs.
add_executable(test_compatibility stored_test.cpp)
target_link_libraries(test_compatibility PRIVATE
  kiln_test_common kiln_test_compiling ${all_layers} GTest::gmock_main)
add_dependencies(test_compatibility kiln_cli kiln-worker)
add_test(NAME compatibility COMMAND test_compatibility --gtest_brief=1)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */program.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program PARENT_PATH release)
  add_executable(release_${release} ${program})
  target_link_libraries(release_${release} PRIVATE kiln::kiln)
  add_test(NAME release_${release} COMMAND release_${release})
  set_tests_properties(release_${release} PROPERTIES
    ENVIRONMENT KILN_CACHE=${PROJECT_BINARY_DIR}/tests/caches/release_${release}.db)
endforeach()
