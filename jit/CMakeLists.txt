kiln_layer(jit USES runtime cache)
