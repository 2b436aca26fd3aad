add_subdirectory(text)

shardwise_test(coordinator_test
  FOLDERS .
  LINK shardwise_coordinator shardwise_text shardwise_wire nlohmann_json::nlohmann_json)
