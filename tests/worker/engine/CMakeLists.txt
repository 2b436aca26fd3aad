shardwise_test(engine_tests FOLDERS . LINK shardwise_engine)
