kiln_layer(planner USES graph schedules)
