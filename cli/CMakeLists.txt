kiln_program(kiln_cli FRONT main.cpp arguments.cpp
  LINKS kiln_tuner kiln_io kiln_export kiln_explain nlohmann_json::nlohmann_json)
set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_cli PRIVATE ${kiln_fmt})
