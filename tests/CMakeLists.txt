find_package(GTest REQUIRED)

# One GoogleTest program from the sources of the given folders.
function(shardwise_test name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;LINK" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name} ${sources})
  # Tests take longer to optimise than to run.
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE ${ARG_LINK} fmt::fmt GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_subdirectory(cuda)
add_subdirectory(kernels)
add_subdirectory(comm)
add_subdirectory(worker)
add_subdirectory(coordinator)
add_subdirectory(launch)
add_subdirectory(bench/ops)
add_subdirectory(fuzz)
