shardwise_test(client_test FOLDERS . LINK shardwise_client shardwise_wire)
