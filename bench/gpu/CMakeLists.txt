# The compiled part of the GPU kit's benchmark. scripts/gpu-kit builds it.

add_library(kiln_bridge MODULE EXCLUDE_FROM_ALL bridge.cpp)
target_link_libraries(kiln_bridge PRIVATE kiln_tuner nlohmann_json::nlohmann_json)
target_link_options(kiln_bridge PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/bridge.map)
add_dependencies(kiln_bridge kiln-worker)
