# samples/gpt2 as a library for Python to load. scripts/bench-gpt2 builds it.

if(TARGET gpt2_model)
  add_library(gpt2_bridge MODULE EXCLUDE_FROM_ALL bridge.cpp)
  target_include_directories(gpt2_bridge PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(gpt2_bridge PRIVATE gpt2_model)
endif()
