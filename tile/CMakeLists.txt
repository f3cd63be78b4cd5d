kiln_layer(tile USES planner)
