if(NOT SHARDWISE_CUDA)
  return()
endif()
add_subdirectory(emulator)
