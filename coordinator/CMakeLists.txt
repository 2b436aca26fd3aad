add_subdirectory(text)

shardwise_library(shardwise_coordinator
  FOLDERS . api routing server
  PRIVATE shardwise_text shardwise_wire nlohmann_json::nlohmann_json spdlog::spdlog Threads::Threads)
