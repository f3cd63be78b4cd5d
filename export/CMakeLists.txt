kiln_layer(export USES jit)

# The runtime travels inside Kiln as text: C for a .cu file, and LLVM IR for a library.
set(runtime ${CMAKE_CURRENT_SOURCE_DIR}/runtime)
file(GLOB_RECURSE files CONFIGURE_DEPENDS ${runtime}/*)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DRUNTIME=${runtime} -DOUTPUT=${embedded} -P ${script}
  DEPENDS ${files} ${script}
  COMMENT "Embedding the runtime of exported kernels"
  VERBATIM)
target_sources(kiln_export PRIVATE ${embedded})
