shardwise_library(shardwise_kernels FOLDERS . PUBLIC Threads::Threads)
set_target_properties(shardwise_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_subdirectory(cpu)
add_subdirectory(cuda)
