shardwise_library(shardwise_kernels FOLDERS .)
