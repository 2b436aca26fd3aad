set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

shardwise_library(shardwise_collectives FOLDERS . PUBLIC shardwise_kernels PRIVATE MPI::MPI_CXX)
target_compile_options(shardwise_collectives PRIVATE -O3)

if(SHARDWISE_CUDA)
  shardwise_library(shardwise_nccl FOLDERS nccl PUBLIC shardwise_cuda_host)
  set_target_properties(shardwise_nccl PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()
