add_subdirectory(cpu)
kiln_layer(jit EXCEPT cpu USES cpu schedules cache)
