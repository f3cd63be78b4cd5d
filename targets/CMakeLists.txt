kiln_layer(targets USES ir LINKS kiln_llvm)
