find_package(Boost CONFIG REQUIRED COMPONENTS context)

# Stands in for the CUDA runtime and cuBLAS. The sanitizers must not see the scheduler, whose state every fiber shares.
shardwise_library(cuda_emulator FOLDERS . PUBLIC shardwise_cuda_headers fmt::fmt PRIVATE Boost::context)
target_compile_options(cuda_emulator PRIVATE -O2 -fno-sanitize=all -fno-strict-aliasing)

# For the targets that hold kernels.
add_library(cuda_emulator_language INTERFACE)
target_compile_options(cuda_emulator_language INTERFACE -fno-strict-aliasing -Wno-unknown-pragmas
                       -iquote${CMAKE_CURRENT_SOURCE_DIR}/replaced "SHELL:-include tests/cuda/emulator/intrinsics.h")
target_link_libraries(cuda_emulator_language INTERFACE cuda_emulator)

get_target_property(kernel_sources shardwise_cuda_kernels SOURCES)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(emulated_kernels STATIC ${kernel_sources})
target_link_libraries(emulated_kernels PUBLIC cuda_emulator PRIVATE cuda_emulator_language)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
shardwise_library(emulated_nccl FOLDERS nccl PUBLIC cuda_emulator PRIVATE MPI::MPI_CXX)
set_target_properties(cuda_emulator emulated_kernels emulated_nccl PROPERTIES POSITION_INDEPENDENT_CODE ON)

# With this folder in LD_LIBRARY_PATH, the product's own executables find an emulated driver and module.
get_target_property(module_sources shardwise-cuda SOURCES)
list(TRANSFORM module_sources PREPEND ${PROJECT_SOURCE_DIR}/worker/)
add_library(emulated_module MODULE ${module_sources})
target_link_libraries(emulated_module PRIVATE shardwise_nccl shardwise_cuda_host emulated_kernels emulated_nccl fmt::fmt)
target_link_options(emulated_module PRIVATE -Wl,--no-undefined -Wl,--exclude-libs,ALL)
add_library(emulated_driver MODULE driver/driver.cpp)
set_target_properties(emulated_module PROPERTIES OUTPUT_NAME shardwise-cuda)
set_target_properties(emulated_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
set_target_properties(emulated_module emulated_driver PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/emulated)
