kiln_layer(dsl USES support)
