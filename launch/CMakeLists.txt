find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)

# Loaded into mpirun, which has no sanitizer's runtime.
add_library(shardwise-loopback MODULE preload/loopback_only.cpp)
target_compile_options(shardwise-loopback PRIVATE -fno-sanitize=all)
target_link_options(shardwise-loopback PRIVATE -fno-sanitize=all)
set_target_properties(shardwise-loopback PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# What both programs use.
shardwise_library(shardwise_startup
  FOLDERS cli hub system
  PRIVATE shardwise_model CLI11::CLI11 CURL::libcurl OpenSSL::Crypto nlohmann_json::nlohmann_json
          spdlog::spdlog Threads::Threads)
target_compile_definitions(shardwise_startup PRIVATE SHARDWISE_VERSION="${PROJECT_VERSION}")

shardwise_library(shardwise_launcher
  FOLDERS batch commands supervisor
  PUBLIC shardwise_startup nlohmann_json::nlohmann_json
  PRIVATE shardwise_client shardwise_coordinator shardwise_model shardwise_resources spdlog::spdlog Threads::Threads)
target_compile_definitions(shardwise_launcher
  PRIVATE SHARDWISE_LOOPBACK_LIBRARY="$<TARGET_FILE_NAME:shardwise-loopback>")

add_executable(shardwise main.cpp)
target_link_libraries(shardwise PRIVATE shardwise_launcher)
add_dependencies(shardwise shardwise-loopback)

add_executable(shardwise-worker worker_main.cpp)
target_link_libraries(shardwise-worker PRIVATE shardwise_startup shardwise_worker)

set_target_properties(shardwise shardwise-worker PROPERTIES BUILD_RPATH $ORIGIN)
