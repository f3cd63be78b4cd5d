kiln_layer(targets USES ir)
