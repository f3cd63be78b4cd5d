# Each folder here is one GoogleTest program, test_FOLDER. It links the layer of the same name, or
# every layer if there is none. A file NAME_main.cpp is a program of its own, NAME, with those of its
# folder's files that are not called *_test.cpp. common/ and programs/ hold what several folders use,
# and a folder with a CMakeLists.txt of its own follows that instead.

find_package(GTest CONFIG REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
get_property(all_layers GLOBAL PROPERTY KILN_LAYERS)

# Optimising GoogleTest's macros would take longer than the tests run.
add_compile_options(-O0)
set(KILN_TEST_ROOT ${PROJECT_SOURCE_DIR} CACHE STRING "Where running tests find samples/programs")
add_compile_definitions(KILN_SOURCE_DIR="${KILN_TEST_ROOT}" KILN_SANITIZE="${KILN_SANITIZE}")

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(kiln_test_common STATIC ${common_sources})
target_link_libraries(kiln_test_common PUBLIC
  kiln_support kiln_dlpack GTest::gmock nlohmann_json::nlohmann_json)
set_source_files_properties(common/command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_CLI_FOLDER="$<TARGET_FILE_DIR:kiln_cli>")

add_library(kiln_test_random STATIC programs/program_writer.cpp programs/random_convnet.cpp
  programs/random_loops.cpp programs/random_program.cpp programs/random_schedule.cpp
  programs/random_terms.cpp)
target_link_libraries(kiln_test_random PUBLIC kiln_planner)
add_library(kiln_test_compiling STATIC programs/compiling.cpp)
target_link_libraries(kiln_test_compiling PUBLIC kiln_jit)

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(TRANSFORM all_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
file(GLOB own_rules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM own_rules REPLACE "/.*" "")
list(REMOVE_ITEM folders common packages programs python ${own_rules})

foreach(folder IN LISTS folders)
  if(kiln_${folder} IN_LIST all_layers)
    set(layers kiln_${folder})
  else()
    set(layers kiln_test_random ${all_layers})
  endif()

  set(sources ${all_sources})
  list(FILTER sources INCLUDE REGEX "^${folder}/")
  set(mains ${sources})
  list(FILTER mains INCLUDE REGEX "_main\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")

  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE kiln_test_common ${layers} GTest::gmock_main)
  if(kiln_tuner IN_LIST layers)
    add_dependencies(test_${folder} kiln-worker)
  endif()
  add_test(NAME ${folder} COMMAND test_${folder} --gtest_brief=1)
  # No test may touch the cache of the person who runs it.
  set_tests_properties(${folder} PROPERTIES
    ENVIRONMENT KILN_CACHE=${CMAKE_CURRENT_BINARY_DIR}/caches/${folder}.db)

  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
  foreach(main IN LISTS mains)
    string(REGEX REPLACE "^.*/(.*)_main\\.cpp$" "\\1" program ${main})
    add_executable(${program} ${main} ${sources})
    target_link_libraries(${program} PRIVATE kiln_test_common ${layers})
    add_dependencies(test_${folder} ${program})
  endforeach()
endforeach()

foreach(folder IN LISTS own_rules)
  add_subdirectory(${folder})
endforeach()

target_link_libraries(test_cache PRIVATE SQLite::SQLite3)
target_link_libraries(test_io PRIVATE ZLIB::ZLIB)
add_dependencies(test_cli kiln_cli)
target_link_libraries(test_graph PRIVATE kiln_dsl)
target_link_libraries(test_parts PRIVATE kiln_dsl)
foreach(folder jit loops numbers planner tile semantics sorting gradient variants)
  target_link_libraries(test_${folder} PRIVATE kiln_test_compiling)
endforeach()

# Under ctest the CUDA tests run on the simulated GPU. Run by hand, they use the machine's own.
target_link_libraries(test_cuda PRIVATE nlohmann_json::nlohmann_json)
# The GPU kit runs it beside a copy of the samples. Its other objects are the ordinary build's.
if(KILN_KIT)
  set_source_files_properties(cuda/codegen_suite_test.cpp cuda/trials.cpp PROPERTIES
    COMPILE_OPTIONS "-UKILN_SOURCE_DIR;-DKILN_SOURCE_DIR=\".\"")
endif()
add_library(stub_driver SHARED cuda/stub_driver.c)
set_target_properties(stub_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stub)
add_dependencies(test_cuda kiln_cli kiln_simulator stub_driver)
kiln_simulated_test(cuda)
set_property(TEST cuda APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-Hopper*:Gradients*:*Property*
  KILN_SIMULATOR_ARCH=sm_80,sm_90)
add_test(NAME cuda_random COMMAND test_cuda --gtest_brief=1 --gtest_filter=Gradients*:*Property*-Hopper*)
set_property(TEST cuda_random PROPERTY ENVIRONMENT KILN_SIMULATOR_ARCH=sm_80,sm_90
  KILN_CACHE=${CMAKE_CURRENT_BINARY_DIR}/caches/cuda_random.db)
kiln_simulated_test(cuda_random)
add_test(NAME cuda_hopper COMMAND test_cuda --gtest_brief=1 --gtest_filter=Hopper*)
set_property(TEST cuda_hopper PROPERTY ENVIRONMENT KILN_SIMULATOR_ARCH=sm_90
  KILN_CACHE=${CMAKE_CURRENT_BINARY_DIR}/caches/cuda_hopper.db)
kiln_simulated_test(cuda_hopper)

add_dependencies(test_numbers kiln_simulator)
kiln_simulated_test(numbers)

# The longest start first, so that the processors finish together.
set_tests_properties(cuda cuda_random property PROPERTIES COST 1000)

add_test(NAME exports
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:kiln>
          -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
add_test(NAME headers
  COMMAND ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
          -P ${CMAKE_CURRENT_SOURCE_DIR}/headers.cmake)
add_test(NAME layers
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DLAYERS=${kiln_layer_order}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)
