shardwise_test(kernels_test FOLDERS . LINK shardwise_cpu)
