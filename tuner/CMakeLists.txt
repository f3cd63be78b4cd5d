kiln_layer(tuner USES jit)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.cpp)
if(worker_sources)
  add_executable(kiln-worker ${worker_sources})
  target_link_libraries(kiln-worker PRIVATE kiln_tuner)
endif()
