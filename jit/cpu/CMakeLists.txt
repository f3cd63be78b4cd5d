kiln_layer(cpu USES schedules)
target_link_libraries(kiln_cpu PUBLIC kiln_llvm)
