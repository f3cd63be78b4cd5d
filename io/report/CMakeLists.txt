kiln_layer(report USES tuner LINKS nlohmann_json::nlohmann_json)
