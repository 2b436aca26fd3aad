#include <gmock/gmock.h>

#include "coordinator/text/encoding/character_map.h"
#include "coordinator/text/output_text.h"
#include "tests/coordinator/text/sentencepiece_files.h"
#include "tests/coordinator/text/tokenizer_files.h"

namespace shardwise::text {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Algorithm = SentencePieceModel::Algorithm;

class TokenizerClassTest : public TokenizerFolderTest {
 protected:
  TokenizerClassTest() {
    write("spiece.model", SentencePieceFile().bytes());
    write("source.spm", SentencePieceFile().bytes());
    write("tokenizer.model", SentencePieceFile{.algorithm = Algorithm::kBpe}.bytes());
    write("vocab.json", R"({"<s>": 0, "</s>": 1, "<unk>": 2, "a": 3, "b": 4, "ab": 5})");
    write("merges.txt", "#version: 0.2\na b\n");
  }

  Tokenizer load_as(const std::string& model_type) {
    write("config.json", R"({"model_type": ")" + model_type + "\"}");
    return Tokenizer(folder_);
  }

  void expect_error(const std::string& model_type, const std::string& file, const std::string& cause) {
    EXPECT_THAT([&] { load_as(model_type); },
                ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(file), HasSubstr(cause))));
  }
};

TEST_F(TokenizerClassTest, CountsTheTokensAfterTheText) {
  for (const char* model_type : {"t5", "mt5", "pegasus", "marian", "bart"}) {
    EXPECT_EQ(load_as(model_type).trailing_special_tokens(), 1) << model_type;
    EXPECT_EQ(load_as(model_type).encode("a").back(), 1) << model_type;
  }
  for (const char* model_type : {"llama", "gpt2"})
    EXPECT_EQ(load_as(model_type).trailing_special_tokens(), 0);
  write("tokenizer_config.json", R"({"add_eos_token": true})");
  EXPECT_EQ(load_as("llama").trailing_special_tokens(), 1);
}

TEST_F(TokenizerClassTest, LlamaBeginsWithItsTokenUnlessToldNotTo) {
  EXPECT_THAT(load_as("llama").encode("a"), ElementsAre(8, 6));
}

TEST_F(TokenizerClassTest, PegasusHasItsMasksInTheOrderOfItsEmbeddings) {
  write("tokenizer_config.json", R"({"mask_token": "<mask_2>", "mask_token_sent": "<mask_1>"})");
  EXPECT_THAT(load_as("pegasus").encode("<mask_1><mask_2><unk_2><unk>a"), ElementsAre(2, 3, 4, 105, 109, 1));
}

TEST_F(TokenizerClassTest, ReadsMergesWithAByteOrderMarkCrLfAndBlankLines) {
  write("merges.txt", "\xEF\xBB\xBF#version: 0.2\r\n\r\na b\r\n\r\n");
  EXPECT_THAT(load_as("bart").encode("abb"), ElementsAre(0, 5, 4, 1));
}

TEST_F(TokenizerClassTest, StreamsCleanedUpTextAsSoonAsItIsCertain) {
  write("tokenizer_config.json", R"({"clean_up_tokenization_spaces": true})");
  const Tokenizer tokenizer = load_as("t5");
  OutputText output(tokenizer, {}, nullptr);
  std::vector<std::string> pieces;
  for (const int32_t id : {0, 6, 3, 7, 6, 3, 1}) pieces.push_back(output.append(id));
  pieces.push_back(output.finish());
  EXPECT_THAT(pieces, ElementsAre("", "a", "", ".", " a", "", "", " "));
}

TEST_F(TokenizerClassTest, NamesAMissingOrDamagedFile) {
  expect_error("bert", "tokenizer.json is missing", R"("bert")");
  for (const auto& [contents, cause] : std::vector<std::pair<std::string, const char*>>{
           {"", "not a SentencePiece model"},
           {SentencePieceFile().bytes().substr(0, 20), "not a SentencePiece model"},
           {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
           {SentencePieceFile{.algorithm = Algorithm::kBpe}.bytes(), "not a unigram model"},
           {SentencePieceFile{.entries = {{"a"}}}.bytes(), "no unknown piece"},
           {SentencePieceFile{.entries = {{"\xff"}}}.bytes(), "piece 0 must be"},
           {SentencePieceFile{.entries = {{repeat("a", 129)}}}.bytes(), "piece 0 must be"},
           {SentencePieceFile{.character_map = "12345"}.bytes(), "character map is damaged"}}) {
    write("spiece.model", contents);
    expect_error("t5", "spiece.model", cause);
  }
  write("merges.txt", "a b\nab\n");
  expect_error("gpt2", "merges.txt", "line 2 is not a pair");
  write("tokenizer_config.json", R"({"separate_vocabs": true})");
  expect_error("marian", "target_vocab.json", "No such file");
}

TEST(CharacterMapTest, RefusesAKeyThatEndsInsideACharacter) {
  const CharacterMap map(character_map_table({{"\xC3", "x"}}), CharacterMap::Matching::kLongest);
  EXPECT_THAT([&] { return map.apply("é", 100); }, ThrowsMessage<std::runtime_error>(HasSubstr("damaged")));
}

}  // namespace
}  // namespace shardwise::text
