#include <gmock/gmock.h>

#include <random>

#include "coordinator/text/output_text.h"
#include "tests/coordinator/text/tokenizer_files.h"

namespace shardwise::text {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class TokenizerTest : public TokenizerFolderTest {
 protected:
  void expect_error_in(const std::string& file, const std::string& cause) {
    EXPECT_THAT([&] { Tokenizer{folder_}; }, ThrowsMessage<std::runtime_error>(AllOf(
                                                 HasSubstr((folder_ / file).string()), HasSubstr(cause))));
  }

  void expect_refusal(const TokenizerFile& file, const std::string& cause) {
    write("tokenizer.json", file.json());
    expect_error_in("tokenizer.json", cause);
  }

  void expect_failure(const TokenizerFile& file, const std::string& text, const std::string& cause) {
    const Tokenizer tokenizer = load(file);
    EXPECT_THAT([&] { return tokenizer.encode(text); }, ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
  }
};

TokenizerFile splitting_on(const std::string& expression) {
  return {.pre_tokenizer =
              R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": ")" + expression + "\"}}"};
}

TEST_F(TokenizerTest, PutsTheTemplatesTokensAroundTheText) {
  const Tokenizer tokenizer = load({.post_processor = R"({"type": "TemplateProcessing",
      "single": [{"SpecialToken": {"id": "start"}}, {"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "end"}}],
      "special_tokens": {"start": {"ids": [3]}, "end": {"ids": [1, 2]}}})"});
  EXPECT_THAT(tokenizer.encode("abc"), ElementsAre(3, 5, 1, 2));
  EXPECT_THAT(tokenizer.encode("abc", false), ElementsAre(5));
  EXPECT_EQ(tokenizer.trailing_special_tokens(), 2);
}

TEST_F(TokenizerTest, ReadsAddedTokensFromTheSideFiles) {
  write("tokenizer_config.json", R"({"eos_token": {"content": "<eos>"}, "added_tokens_decoder": {
      "10": {"content": "<ten>", "special": true, "lstrip": true}, "6": {"content": "<6>"}, "7": {"content": "<7>"},
      "8": {"content": "<8>"}, "9": {"content": "<9>"}}})");
  write("special_tokens_map.json", R"({"additional_special_tokens": ["<extra>"]})");
  write("added_tokens.json", R"({"<eos>": 12, "<plain>": 11, "<extra>": 13, "<ten>": 10})");
  const Tokenizer tokenizer = load({.added_tokens = R"([{"id": 6, "content": "<6>", "special": true}])"});
  EXPECT_THAT(tokenizer.encode("<6><9>a  <ten><plain><eos><extra>"), ElementsAre(6, 9, 0, 10, 11, 12, 13));
  EXPECT_EQ(tokenizer.spelling(11), "<plain>");
  for (const int32_t special : {6, 10, 12, 13}) EXPECT_EQ(tokenizer.spelling(special), std::nullopt);
}

TEST_F(TokenizerTest, ReadsFilesWithAByteOrderMarkAndCrLf) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char byte : llama2_style().json()) saved += byte == '\n' ? "\r\n" : std::string(1, byte);
  write("tokenizer.json", saved);
  write("added_tokens.json", "\xEF\xBB\xBF{\r\n\"<new>\": 9\r\n}\r\n\r\n");
  EXPECT_THAT(Tokenizer(folder_).encode("<new> aé"), ElementsAre(1, 9, 7, 3, 4));
}

TEST_F(TokenizerTest, NamesAMissingOrDamagedFile) {
  expect_error_in("tokenizer.json", "is missing");
  write("tokenizer.json", TokenizerFile().json().substr(0, 100));
  expect_error_in("tokenizer.json", "not valid JSON at byte");
  write("tokenizer.json", TokenizerFile().json());
  write("tokenizer_config.json", R"({"added_tokens_decoder": {"six": {"content": "x"}}})");
  expect_error_in("tokenizer_config.json", "added_tokens_decoder must have ids");
}

TEST_F(TokenizerTest, RefusesByNameWhatItDoesNotRun) {
  expect_refusal({.normalizer = R"({"type": "Sequence", "normalizers": [{"type": "Nmt"}]})"},
                 R"(normalizer.normalizers[0].type "Nmt" is not supported)");
  expect_refusal({.pre_tokenizer = R"({"type": "UnicodeScripts"})"}, "UnicodeScripts");
  expect_refusal({.post_processor = R"({"type": "BertProcessing"})"}, "BertProcessing");
  expect_refusal({.decoder = R"({"type": "CTC"})"}, "CTC");
  expect_refusal({.decoder = R"({"type": "Strip", "content": " ", "start": 1, "stop": 0})"}, "Strip");
  expect_refusal({.options = R"("type": "WordPiece")"}, "WordPiece");
  expect_refusal({.options = R"("dropout": 0.1)"}, "model.dropout");
  expect_refusal({.options = R"("end_of_word_suffix": "</w>")"}, "end_of_word_suffix");
  for (const char* expression :
       {R"(\\h+)", R"(\\w)", "[a[b]]", "[a-z&&b]", "a{1,3}+", "a{,3}", "(?m:.)", "(*ACCEPT)"}) {
    expect_refusal(splitting_on(expression), "is not supported in the regular expression");
  }
}

TEST_F(TokenizerTest, RefusesHostileFiles) {
  expect_refusal({.normalizer = repeat("[", 100'000)}, "nested over 32 deep");
  expect_refusal({.vocab = R"({"a": 4000000000})"}, R"(the id of "a" must be)");
  expect_refusal({.vocab = R"({"a": -1})"}, R"(the id of "a" must be)");
  expect_refusal({.vocab = R"({"a": 0, "b": 0})"}, "id 0 twice");
  for (const char* vocab :
       {R"([["a"]])", R"([["a", 1, 2]])", R"([[1, "a"]])", R"(["a", 1])", R"([["a", [1]]])"})
    expect_refusal({.options = R"("type": "Unigram")", .vocab = vocab}, "is not a piece and its score");
  expect_refusal({.options = R"("unk_id": 1)", .vocab = R"([["a", 1]])"}, "unk_id is not in the vocabulary");
  expect_refusal({.vocab = R"({"a": 0}, "vocab": [["a", 1]])"}, "two vocabularies");
  expect_refusal({.normalizer = R"({"type": "Precompiled", "precompiled_charsmap": "?"})"}, "is not base64");
  expect_refusal({.merges = R"(["a b", "b c"])"}, R"(merge 2 needs "bc")");
  expect_refusal({.merges = R"([["a", "b", "c"]])"}, "merge 1 is not a pair");
  expect_refusal({.merges = R"(["ab"])"}, "merge 1 is not a pair");
  expect_refusal({.vocab = R"({"": 0, "a": 1})", .merges = R"([["", "a"]])"}, "merge 1");
  expect_refusal({.added_tokens = R"([{"content": ")" + repeat("a", 257) + "\"}]"}, "over 256 bytes");
  std::string many_tokens = "[";
  for (int i = 0; i < 20'000; ++i)
    many_tokens += R"({"content": ")" + std::string(240, 'a') + std::to_string(i) + "\"},";
  many_tokens.back() = ']';
  expect_refusal({.added_tokens = many_tokens}, "over 4 MiB in all");
  expect_refusal(splitting_on("(a"), "missing closing parenthesis");
}

TEST_F(TokenizerTest, GivesUpOnRulesThatWouldNotEnd) {
  expect_failure(splitting_on("(a+)+[bc]"), repeat("a", 100), R"(regular expression "(a+)+[bc]" failed)");
  // Each position stays within the limit on backtracking.
  expect_failure(splitting_on("a*a*[bc]"), repeat(repeat("a", 1500) + " ", 100), "takes too long");
  const std::string grow = R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aaaaaaaaaa"})";
  expect_failure(
      {.normalizer = R"({"type": "Sequence", "normalizers": [)" + repeat(grow + ",", 15) + grow + "]}"}, "a",
      "times as long");
}

// Quadratic time would not finish, and a recursive matcher would run out of stack.
TEST_F(TokenizerTest, EncodesLongRuns) {
  constexpr size_t kPairs = 200'000;
  const Tokenizer qwen = load(qwen_style());
  EXPECT_EQ(qwen.encode(repeat("aa", kPairs)), std::vector<int32_t>(kPairs, 5));
  EXPECT_EQ(qwen.encode(repeat("  ", kPairs)), std::vector<int32_t>(kPairs, 6));
  // With the marker before the pairs, and a special token at each end.
  EXPECT_EQ(load(t5_style()).encode(repeat("aa", kPairs)).size(), kPairs + 3);
  // Two marks that NFC must reorder. Of their bytes, the vocabulary has only the first.
  EXPECT_EQ(qwen.encode(repeat("\u0301\u0316", kPairs)), std::vector<int32_t>(2 * kPairs, 7));
  EXPECT_EQ(load(llama2_style()).encode(repeat(" a", kPairs).substr(1), false),
            std::vector<int32_t>(kPairs, 7));
}

std::string mutate(std::string json, std::mt19937& random) {
  const std::vector<std::string> values = {
      "null", "true", "0",     "7",      "-1",     "1e99",          "4194303",    "[]",
      "{}",   "[[]]", R"("")", R"("a")", R"("é")", R"("Sequence")", R"("\u0000")"};
  const size_t at = random() % json.size();
  const size_t quote = json.find('"', at);
  const size_t colon = json.find(':', at);
  switch (random() % 8) {
    case 0:
      json[at] = static_cast<char>(random());
      return json;
    case 1:
      return json.erase(at, random() % 20);
    case 2:
      return json.insert(at, json.substr(random() % json.size(), random() % 20));
    case 3:
      return quote == std::string::npos ? json : json.insert(quote, 1, "a (\\[*"[random() % 6]);
    default:  // The old value moves to another key, so that the file stays JSON.
      return colon == std::string::npos
                 ? json
                 : json.insert(colon + 1, values[random() % values.size()] + R"(, "old":)");
  }
}

TEST_F(TokenizerTest, MutatedFilesLoadOrFailByName) {
  std::mt19937 random(3);
  int loaded = 0;
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string json = (round % 2 == 0 ? llama2_style() : qwen_style()).json();
    for (int count = 0; count <= round % 3; ++count) json = mutate(json, random);
    write("tokenizer.json", json);
    std::optional<Tokenizer> tokenizer;
    try {
      tokenizer.emplace(folder_);
      OutputText output(*tokenizer, {}, nullptr);
      for (const int32_t id : tokenizer->encode("a  aé bb <s> <|end|> e\u0301\n😀's" + repeat("a", 40)))
        output.append(id);
      for (int32_t id = -1; id < 12; ++id) output.append(id);
      output.finish();
      ++loaded;
    } catch (const std::runtime_error& error) {
      ASSERT_THAT(error.what(), HasSubstr(tokenizer ? "unk_token" : "tokenizer.json: ")) << json;
      ++refused;
    }
  }
  EXPECT_GT(loaded, 100);
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace shardwise::text
