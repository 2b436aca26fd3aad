shardwise_test(fuzz_test FOLDERS . LINK shardwise_text shardwise_checkpoint)

if(SHARDWISE_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer libfuzzer/main.cpp targets.cpp)
  target_link_libraries(fuzzer PRIVATE shardwise_text shardwise_checkpoint GTest::gtest)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
