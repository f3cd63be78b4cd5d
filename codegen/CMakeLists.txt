kiln_layer(codegen USES tile)
target_link_libraries(kiln_codegen PUBLIC kiln_llvm)
