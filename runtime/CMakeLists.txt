kiln_layer(runtime USES codegen)
