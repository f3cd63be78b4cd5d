kiln_layer(export USES jit)

# The runtime is carried inside Kiln as text: C for a .cu file, and LLVM IR for a library.
set(hashes ${CMAKE_CURRENT_SOURCE_DIR}/runtime/generated/sources.sha256)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${hashes})
file(STRINGS ${hashes} compiled)
list(TRANSFORM compiled REPLACE "^[0-9a-f]+  " "${PROJECT_SOURCE_DIR}/")
file(GLOB_RECURSE own CONFIGURE_DEPENDS runtime/*)

set(script ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${embedded} -P ${script}
  DEPENDS ${compiled} ${own} ${PROJECT_SOURCE_DIR}/codegen/cuda/tma_rules.h ${script}
  COMMENT "Embedding the runtime of exported kernels"
  VERBATIM)
target_sources(kiln_export PRIVATE ${embedded})
