shardwise_library(shardwise_gpu_layout FOLDERS layout PUBLIC shardwise_kernels)
set_target_properties(shardwise_gpu_layout PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(NOT SHARDWISE_CUDA)
  return()
endif()

# CUDA's headers without its libraries: what links the host code decides whether it meets the real ones.
add_library(shardwise_cuda_headers INTERFACE)
target_include_directories(shardwise_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})

shardwise_library(shardwise_cuda_host FOLDERS . PUBLIC shardwise_gpu_layout shardwise_cuda_headers
                  PRIVATE spdlog::spdlog)

file(GLOB kernel_sources CONFIGURE_DEPENDS device/*.cu)
add_library(shardwise_cuda_kernels STATIC ${kernel_sources})
target_include_directories(shardwise_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(shardwise_cuda_kernels PRIVATE --expt-relaxed-constexpr -Xptxas=--warn-on-spills)
if(SHARDWISE_WERROR)
  target_compile_options(shardwise_cuda_kernels PRIVATE -Werror=all-warnings)
endif()
target_link_libraries(shardwise_cuda_kernels PUBLIC CUDA::cudart_static CUDA::cublas)
set_target_properties(shardwise_cuda_host shardwise_cuda_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
