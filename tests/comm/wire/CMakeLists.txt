shardwise_test(wire_test FOLDERS . LINK shardwise_wire)
