kiln_layer(support LINKS kiln_dlpack)
target_include_directories(kiln_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(kiln_support PUBLIC ${kiln_fmt} kiln_xxhash Threads::Threads ${CMAKE_DL_LIBS})

# Everything that can change the code that Kiln generates, or how that code is called.
set(patterns "")
foreach(folder include support ir dsl targets schedules graph planner tile codegen runtime jit)
  list(APPEND patterns ${PROJECT_SOURCE_DIR}/${folder}/*.[ch] ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
endforeach()
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS ${patterns})
set(script ${PROJECT_SOURCE_DIR}/cmake/BuildId.cmake)
set(build_id ${CMAKE_CURRENT_BINARY_DIR}/build_id.cpp)
add_custom_command(
  OUTPUT ${build_id}
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${compiler_sources}" -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${build_id} -P ${script}
  DEPENDS ${compiler_sources} ${script}
  COMMENT "Hashing the compiler's sources"
  VERBATIM)
target_sources(kiln_support PRIVATE ${build_id})
