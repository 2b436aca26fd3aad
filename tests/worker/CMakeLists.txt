add_subdirectory(engine)

shardwise_test(checkpoint_test FOLDERS checkpoint LINK shardwise_model shardwise_cpu nlohmann_json::nlohmann_json)
shardwise_test(worker_test FOLDERS . devices model resources LINK shardwise_worker shardwise_model)
