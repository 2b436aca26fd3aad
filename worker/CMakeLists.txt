pkg_check_modules(Hwloc REQUIRED IMPORTED_TARGET hwloc>=2.0)

add_subdirectory(checkpoint)
shardwise_library(shardwise_model FOLDERS model model/families PUBLIC shardwise_checkpoint)
shardwise_library(shardwise_engine FOLDERS engine PUBLIC shardwise_kernels shardwise_wire)
shardwise_library(shardwise_worker FOLDERS . resources PUBLIC shardwise_kernels
                  PRIVATE shardwise_model shardwise_engine shardwise_cpu shardwise_collectives spdlog::spdlog
                          PkgConfig::Hwloc)

if(SHARDWISE_CUDA)
  add_library(shardwise-cuda MODULE devices/module/entry.cpp)
  target_link_libraries(shardwise-cuda PRIVATE shardwise_nccl shardwise_cuda_host shardwise_cuda_kernels
                                               ${NCCL_LIBRARY} fmt::fmt)
  target_link_options(shardwise-cuda PRIVATE -Wl,--no-undefined -Wl,--exclude-libs,ALL)
  set_target_properties(shardwise-cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
