kiln_layer(cache USES support LINKS SQLite::SQLite3)
