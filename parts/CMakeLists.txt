kiln_layer(parts USES graph)
