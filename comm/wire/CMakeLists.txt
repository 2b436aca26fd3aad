shardwise_library(shardwise_wire FOLDERS .)
