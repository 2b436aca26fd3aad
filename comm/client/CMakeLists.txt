shardwise_library(shardwise_client FOLDERS . PUBLIC nlohmann_json::nlohmann_json PRIVATE shardwise_wire)
