kiln_layer(schedules USES dsl)
