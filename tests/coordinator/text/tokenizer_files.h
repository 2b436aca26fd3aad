// Small tokenizers, written to a temporary folder.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "coordinator/text/tokenizer.h"

namespace shardwise::text {

// Each field is the JSON of one part of a tokenizer.json.
struct TokenizerFile {
  std::string added_tokens = "[]";
  std::string normalizer = "null";
  std::string pre_tokenizer = "null";
  std::string post_processor = "null";
  std::string decoder = R"({"type": "Fuse"})";
  std::string options = R"("type": "BPE")";
  std::string vocab = R"({"a": 0, "b": 1, "c": 2, " ": 3, "ab": 4, "abc": 5})";
  std::string merges = R"([["a", "b"], ["ab", "c"]])";

  [[nodiscard]] std::string json() const {
    return "{\n\"added_tokens\": " + added_tokens + ",\n\"normalizer\": " + normalizer +
           ",\n\"pre_tokenizer\": " + pre_tokenizer + ",\n\"post_processor\": " + post_processor +
           ",\n\"decoder\": " + decoder + ",\n\"model\": {" + options + ",\n\"vocab\": " + vocab +
           ",\n\"merges\": " + merges + "}}\n";
  }
};

inline TokenizerFile llama2_style() {
  return {
      .added_tokens =
          R"([{"id": 0, "content": "<unk>", "special": true}, {"id": 1, "content": "<s>", "special": true}])",
      .normalizer = R"({"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"},
          {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]})",
      .post_processor = R"({"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [1]}},
          "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]})",
      .decoder =
          R"({"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
          {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})",
      .options = R"("unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true)",
      .vocab =
          R"({"<unk>": 0, "<s>": 1, "<0x0A>": 2, "<0xC3>": 3, "<0xA9>": 4, "▁": 5, "a": 6, "▁a": 7, "▁▁": 8})",
      .merges = R"(["▁ a", "▁ ▁"])"};
}

inline TokenizerFile qwen_style() {
  return {
      .added_tokens = R"([{"id": 8, "content": "<|end|>", "special": true, "lstrip": true, "rstrip": true},
              {"id": 9, "content": "bb", "normalized": true, "single_word": true}])",
      .normalizer = R"({"type": "NFC"})",
      .pre_tokenizer =
          R"({"type": "Sequence", "pretokenizers": [{"type": "Split", "behavior": "Isolated", "pattern":
              {"Regex": "(?i:'s|'t)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"}},
              {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]})",
      .decoder = R"({"type": "ByteLevel"})",
      .vocab = R"({"a": 0, "b": 1, "Ġ": 2, "Ã": 3, "©": 4, "aa": 5, "ĠĠ": 6, "Ì": 7})",
      .merges = R"([["a", "a"], ["Ġ", "Ġ"]])"};
}

inline TokenizerFile t5_style() {
  return {.normalizer = R"({"type": "Sequence", "normalizers": [{"type": "Strip", "strip_left": false},
              {"type": "Precompiled", "precompiled_charsmap": "BAAAAAAAAAA="}]})",
          .pre_tokenizer = R"({"type": "Metaspace", "replacement": "▁"})",
          .post_processor = R"({"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]})",
          .decoder = R"({"type": "Metaspace", "replacement": "▁"})",
          .options = R"("type": "Unigram", "unk_id": 2)",
          .vocab = R"([["<s>", 0], ["</s>", 0.0], ["<unk>", 0.0], ["▁", -2.5], ["a", -3], ["aa", -4e0]])",
          .merges = "null"};
}

class TokenizerFolderTest : public testing::Test {
 protected:
  TokenizerFolderTest() {
    std::string name = testing::TempDir() + "shardwise-text-XXXXXX";
    folder_ = mkdtemp(name.data());
  }
  ~TokenizerFolderTest() override { std::filesystem::remove_all(folder_); }

  void write(std::string_view name, std::string_view content) const {
    std::ofstream(folder_ / name, std::ios::binary) << content;
  }

  [[nodiscard]] Tokenizer load(const TokenizerFile& file) const {
    write("tokenizer.json", file.json());
    return Tokenizer(folder_);
  }

  std::filesystem::path folder_;
};

inline std::string repeat(std::string_view text, size_t times) {
  std::string repeated;
  for (size_t i = 0; i < times; ++i) repeated += text;
  return repeated;
}

}  // namespace shardwise::text
