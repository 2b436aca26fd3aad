if(NOT SHARDWISE_CUDA)
  return()
endif()
add_subdirectory(emulator)

shardwise_test(cuda_emulator_test FOLDERS . LINK shardwise_cuda_host cuda_emulator_language)

file(GLOB cutlass_packages ${PROJECT_BINARY_DIR}/venv/lib/*/site-packages/cutlass_library/source/include)
find_path(SHARDWISE_CUTE_INCLUDE_DIR cute/layout.hpp HINTS ${cutlass_packages} DOC "CUTLASS's include folder")
if(SHARDWISE_CUTE_INCLUDE_DIR)
  shardwise_test(cuda_layouts_test FOLDERS layouts LINK shardwise_cuda_host cuda_emulator_language)
  # CUDA 13 keeps its C++ library in a folder of its own.
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl_folders)
  target_include_directories(cuda_layouts_test SYSTEM PRIVATE ${SHARDWISE_CUTE_INCLUDE_DIR} ${cccl_folders})
else()
  add_test(NAME cuda_layouts_test COMMAND false)
  set_tests_properties(cuda_layouts_test PROPERTIES DISABLED ON)
endif()
