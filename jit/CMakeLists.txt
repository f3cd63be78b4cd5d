add_subdirectory(cpu)
kiln_layer(jit USES cpu schedules cache)
