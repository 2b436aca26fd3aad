shardwise_test(launch_test FOLDERS . LINK shardwise_launcher)
