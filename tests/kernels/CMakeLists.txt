# The op suite is compiled once. Each program adds the backends that it runs on.
file(GLOB suite_sources CONFIGURE_DEPENDS *.cpp)
add_library(op_suite OBJECT ${suite_sources})
target_compile_options(op_suite PUBLIC -O1)
target_link_libraries(op_suite PUBLIC shardwise_kernels GTest::gmock)

function(op_suite_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE op_suite ${ARG_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

op_suite_program(kernels_test SOURCES backends/cpu_cases.cpp LINK shardwise_cpu GTest::gtest_main)
add_test(NAME kernels_test COMMAND kernels_test)
if(NOT SHARDWISE_CUDA)
  return()
endif()

add_library(cuda_cases OBJECT backends/cuda_cases.cpp backends/cuda_main.cpp)
target_link_libraries(cuda_cases PUBLIC op_suite shardwise_cuda_host)

op_suite_program(emulated_kernels_test LINK cuda_cases shardwise_cuda_host emulated_kernels)

# Further arguments are the emulator's variables, without their prefix.
function(add_emulated_run name filter)
  list(TRANSFORM ARGN PREPEND SHARDWISE_EMULATED_)
  add_test(NAME cuda_ops_${name} COMMAND emulated_kernels_test --gtest_brief=1 --gtest_filter=Backends/${filter})
  set_tests_properties(cuda_ops_${name} PROPERTIES ENVIRONMENT "${ARGN}"
                       ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:)
endfunction()

set(slow_cases *LargeLinear*:*HoweverItsPromptIsCut*:*OverManyOutputs*:*AskForEveryToken*)
if(SHARDWISE_SANITIZE)
  # Every kernel runs in one of these, and the longest cases in none.
  if(SHARDWISE_SANITIZE MATCHES thread)
    string(APPEND slow_cases :*RaggedSteps*)
  endif()
  add_emulated_run(sm_61 *_as_f16-${slow_cases}:*RaggedSteps* GPUS=61)
  add_emulated_run(sm_75 *_as_f16-${slow_cases} GPUS=75)
  add_emulated_run(sm_90 *_as_bf16-${slow_cases} GPUS=90 MULTIPROCESSORS=8)
  return()
endif()

# The two longest cases are left to the newer GPUs.
foreach(architecture 61 70)
  add_emulated_run(sm_${architecture} *-*HoweverItsPromptIsCut*:*LargerThanOneUpload* GPUS=${architecture}
                   ORDER=${architecture})
endforeach()
foreach(architecture 75 90)
  add_emulated_run(sm_${architecture} * GPUS=${architecture} ORDER=${architecture})
endforeach()
# With this many multiprocessors, attention splits each query's keys between blocks.
add_emulated_run(split *Decodes*:*Forks*:*Ignores*:*SourceTest* GPUS=90 MULTIPROCESSORS=132)
foreach(order forward reverse)
  add_emulated_run(${order} *_as_f16-${slow_cases} GPUS=90 MULTIPROCESSORS=8 ORDER=${order})
endforeach()

op_suite_program(gpu_kernels_test LINK cuda_cases shardwise_cuda_host shardwise_cuda_kernels)
add_test(NAME cuda_ops_on_real_gpu COMMAND gpu_kernels_test)
set_tests_properties(cuda_ops_on_real_gpu PROPERTIES SKIP_RETURN_CODE 77)
