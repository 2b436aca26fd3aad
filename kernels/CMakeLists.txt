shardwise_library(shardwise_kernels FOLDERS .)
add_subdirectory(cpu)
