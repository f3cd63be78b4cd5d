kiln_layer(io EXCEPT export report USES support LINKS kiln_libarchive nlohmann_json::nlohmann_json)
add_subdirectory(export)
add_subdirectory(report)
