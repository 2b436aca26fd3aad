find_program(MPIRUN mpirun REQUIRED)

shardwise_test(collectives_test FOLDERS . LINK shardwise_collectives)
foreach(kind shared-memory mpi)
  add_test(NAME collectives_test_3_ranks_${kind}
           COMMAND ${MPIRUN} --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader
                   -np 3 -x SHARDWISE_COLLECTIVES=${kind} $<TARGET_FILE:collectives_test>)
endforeach()
