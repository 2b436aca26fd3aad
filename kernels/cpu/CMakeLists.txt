find_package(hwy REQUIRED)

shardwise_library(shardwise_cpu FOLDERS . PUBLIC shardwise_kernels PRIVATE hwy::hwy)
target_compile_options(shardwise_cpu PRIVATE -O3)

# Only these files get an instruction set's flags; instruction_set.cpp decides at run time which may be called.
target_sources(shardwise_cpu PRIVATE tiles/portable.cpp)
set_source_files_properties(tiles/portable.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=fast")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(shardwise_cpu PRIVATE tiles/avx2.cpp tiles/avx512.cpp tiles/avx512_bf16.cpp)
  set_source_files_properties(tiles/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
  set_source_files_properties(tiles/avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f")
  set_source_files_properties(tiles/avx512_bf16.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bf16")
endif()
