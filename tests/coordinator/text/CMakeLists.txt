shardwise_test(text_test FOLDERS . LINK shardwise_text)

# tests/end_to_end/test_tokenizers.py holds this program's answers against the tokenizers library.
add_executable(text_driver driver/main.cpp)
target_compile_options(text_driver PRIVATE -O1)
target_link_libraries(text_driver PRIVATE shardwise_text nlohmann_json::nlohmann_json)
set_target_properties(text_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
