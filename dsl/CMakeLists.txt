kiln_layer(dsl USES ir)
