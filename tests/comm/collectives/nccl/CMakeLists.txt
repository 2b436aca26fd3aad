add_executable(nccl_test nccl_test.cpp)
target_compile_options(nccl_test PRIVATE -O1)
target_link_libraries(nccl_test PRIVATE shardwise_nccl shardwise_collectives shardwise_cuda_host emulated_kernels
                                        emulated_nccl GTest::gmock GTest::gtest_main)
set_target_properties(nccl_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# A further argument is what the job must say as it dies.
function(add_nccl_run name ranks filter)
  add_test(NAME cuda_nccl_${name} COMMAND ${mpirun_here} -np ${ranks} $<TARGET_FILE:nccl_test> --gtest_filter=${filter})
  set_tests_properties(cuda_nccl_${name} PROPERTIES TIMEOUT 60 PROCESSORS ${ranks})
  if(ARGN)
    set_tests_properties(cuda_nccl_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${ARGN}")
  endif()
endfunction()

add_nccl_run(2_ranks 2 NcclTest.*)
add_nccl_run(3_ranks 3 NcclTest.Sums*)
add_nccl_run(lost_peer 2 *.ALostPeer)
add_nccl_run(hung_peer 2 *.AHungPeer)
add_nccl_run(blocked_launch 2 *.ALaunchThatBlocks "stuck for 3 s .* while running a step")
add_nccl_run(disagreement 2 *.RanksThatDisagree "the ranks disagree on an all-reduce")
