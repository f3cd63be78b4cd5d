kiln_layer(io USES support LINKS kiln_libarchive nlohmann_json::nlohmann_json)
