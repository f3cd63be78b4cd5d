kiln_layer(tuner EXCEPT worker USES jit)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.cpp)
add_executable(kiln-worker ${worker_sources})
target_link_libraries(kiln-worker PRIVATE kiln_tuner)
