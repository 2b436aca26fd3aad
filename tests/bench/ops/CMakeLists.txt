add_executable(op_bench EXCLUDE_FROM_ALL op_bench.cpp)
target_link_libraries(op_bench PRIVATE shardwise_cpu fmt::fmt)
