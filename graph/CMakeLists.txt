kiln_layer(graph USES ir targets)
