find_program(MPIRUN mpirun REQUIRED)
set(mpirun_here ${MPIRUN} --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader)

shardwise_test(collectives_test FOLDERS . LINK shardwise_collectives)
foreach(kind shared-memory mpi)
  add_test(NAME collectives_test_3_ranks_${kind}
           COMMAND ${mpirun_here} -np 3 -x SHARDWISE_COLLECTIVES=${kind} $<TARGET_FILE:collectives_test>)
endforeach()

if(SHARDWISE_CUDA)
  add_subdirectory(nccl)
endif()
