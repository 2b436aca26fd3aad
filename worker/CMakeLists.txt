pkg_check_modules(Hwloc REQUIRED IMPORTED_TARGET hwloc>=2.0)

add_subdirectory(checkpoint)
shardwise_library(shardwise_model FOLDERS model model/families PUBLIC shardwise_checkpoint)
set_source_files_properties(model/exact_type.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")  # To vectorise.
shardwise_library(shardwise_engine FOLDERS engine PUBLIC shardwise_kernels shardwise_wire)
# What the launcher needs too, to plan a replica.
shardwise_library(shardwise_resources FOLDERS devices resources PUBLIC shardwise_kernels
                  PRIVATE shardwise_model shardwise_cpu shardwise_gpu_layout shardwise_wire spdlog::spdlog
                          PkgConfig::Hwloc ${CMAKE_DL_LIBS})
# The CUDA module lies beside the program. Unlike an RPATH, a RUNPATH gives way to LD_LIBRARY_PATH.
target_link_options(shardwise_resources INTERFACE "LINKER:--enable-new-dtags")
shardwise_library(shardwise_worker FOLDERS . PUBLIC shardwise_resources
                  PRIVATE shardwise_model shardwise_engine shardwise_collectives spdlog::spdlog)

if(SHARDWISE_CUDA)
  add_library(shardwise-cuda MODULE devices/module/entry.cpp)
  target_link_libraries(shardwise-cuda PRIVATE shardwise_nccl shardwise_cuda_host shardwise_cuda_kernels
                                               ${NCCL_LIBRARY} fmt::fmt)
  target_link_options(shardwise-cuda PRIVATE -Wl,--no-undefined -Wl,--exclude-libs,ALL)
  set_target_properties(shardwise-cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
