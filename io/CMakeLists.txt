kiln_layer(io USES support LINKS ZLIB::ZLIB nlohmann_json::nlohmann_json)
