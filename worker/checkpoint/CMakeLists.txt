shardwise_library(shardwise_checkpoint FOLDERS . PUBLIC shardwise_kernels PRIVATE nlohmann_json::nlohmann_json)
