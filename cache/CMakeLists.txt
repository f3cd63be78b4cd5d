kiln_layer(cache USES support LINKS SQLite::SQLite3 nlohmann_json::nlohmann_json)
