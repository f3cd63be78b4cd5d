# Each folder with a CMakeLists.txt is a benchmark of its own. scripts/bench runs the rest.

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

add_executable(products EXCLUDE_FROM_ALL products.cpp blas.cpp turns.cpp)
set_target_properties(products PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(products PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(products PRIVATE kiln::kiln fmt::fmt ${CMAKE_DL_LIBS})
