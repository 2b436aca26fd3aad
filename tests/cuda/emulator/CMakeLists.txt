find_package(Boost CONFIG REQUIRED COMPONENTS context)

# Stands in for the CUDA runtime and cuBLAS. The sanitizers must not see the scheduler, whose state every fiber shares.
shardwise_library(cuda_emulator FOLDERS . PUBLIC shardwise_cuda_headers PRIVATE Boost::context)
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

set_target_properties(cuda_emulator emulated_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
