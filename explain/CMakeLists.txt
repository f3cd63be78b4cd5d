kiln_layer(explain USES tuner LINKS nlohmann_json::nlohmann_json)
