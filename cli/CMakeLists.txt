file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(kiln_cli ${sources})
set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_cli PRIVATE
  kiln_tuner kiln_io kiln_export kiln_report Boost::program_options nlohmann_json::nlohmann_json)
add_dependencies(kiln_cli kiln-worker)
