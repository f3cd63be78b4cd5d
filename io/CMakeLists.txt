kiln_layer(io EXCEPT report USES support LINKS ZLIB::ZLIB nlohmann_json::nlohmann_json)
add_subdirectory(report)
