#include "coordinator/text/output_text.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/coordinator/text/tokenizer_files.h"

namespace shardwise::text {
namespace {

using testing::ElementsAre;
using Strings = std::vector<std::string>;
using OutputTextTest = TokenizerFolderTest;

// A piece for each token until the output stops, and one from finish().
Strings pieces(const Tokenizer& tokenizer, const std::vector<int32_t>& prompt,
               const std::vector<int32_t>& tokens, const Strings& stop = {}) {
  OutputText output(tokenizer, prompt, std::make_shared<StopStrings>(stop));
  Strings pieces;
  for (const int32_t token : tokens) {
    if (!output.stopped()) pieces.push_back(output.append(token));
  }
  pieces.push_back(output.finish());
  return pieces;
}

TEST_F(OutputTextTest, KeepsALeadingSpaceOnlyAfterText) {
  const Tokenizer tokenizer = load(llama2_style());
  EXPECT_THAT(pieces(tokenizer, {1, 7}, {7, 7}), ElementsAre(" a", " a", ""));
  EXPECT_THAT(pieces(tokenizer, {1}, {7, 7}), ElementsAre("a", " a", ""));
}

TEST_F(OutputTextTest, HoldsBackAnUnfinishedCharacter) {
  const Tokenizer tokenizer = load(qwen_style());
  EXPECT_THAT(pieces(tokenizer, {}, {3, 4, 3, 0, 3}), ElementsAre("", "é", "", "\uFFFDa", "", "\uFFFD"));
}

TEST_F(OutputTextTest, SpecialAndUnknownIdsAreNothing) {
  EXPECT_THAT(pieces(load(qwen_style()), {}, {3, 8, 1'000'000, -1, 4}), ElementsAre("", "", "", "", "é", ""));
}

TEST_F(OutputTextTest, AStopStringInAByteTokenStopsAtOnce) {
  EXPECT_THAT(pieces(load(llama2_style()), {7}, {6, 3, 4, 2, 6}, {"\n"}), ElementsAre("a", "", "", "é", ""));
}

// What a search of the whole text gives after each token.
Strings pieces_by_search(const Strings& spellings, const Strings& stop) {
  Strings pieces;
  std::string text;
  size_t sent = 0;
  for (const std::string& spelling : spellings) {
    text += spelling;
    size_t cut = std::string::npos;
    for (const std::string& string : stop) cut = std::min(cut, text.find(string));
    if (cut != std::string::npos) {
      pieces.insert(pieces.end(), {text.substr(sent, cut - sent), ""});
      return pieces;
    }
    const auto could_begin = [&](const std::string& string) { return string.starts_with(text.substr(sent)); };
    for (pieces.emplace_back(); std::ranges::none_of(stop, could_begin);) pieces.back() += text[sent++];
  }
  pieces.push_back(text.substr(sent));
  return pieces;
}

TEST_F(OutputTextTest, StopStringsAgreeWithASearchOfTheWholeText) {
  const Tokenizer tokenizer = load({});
  const Strings vocabulary = {"a", "b", "c", " ", "ab", "abc"};
  std::mt19937 random(2);
  for (int round = 0; round < 5000; ++round) {
    Strings stop(1 + random() % 5);
    for (std::string& string : stop) {
      for (size_t length = 1 + random() % 7; length > 0; --length) string += "aabc"[random() % 4];
    }
    std::vector<int32_t> tokens(random() % 20);
    Strings spellings;
    for (int32_t& token : tokens) spellings.push_back(vocabulary[token = static_cast<int32_t>(random() % 6)]);
    ASSERT_EQ(pieces(tokenizer, {}, tokens, stop), pieces_by_search(spellings, stop)) << "round " << round;
  }
}

TEST_F(OutputTextTest, FindsOneOfAThousandLongStopStrings) {
  std::mt19937 random(4);
  Strings stop(1024, std::string(1024, ' '));
  for (std::string& string : stop) std::ranges::generate(string, [&] { return "abc"[random() % 3]; });
  const Tokenizer tokenizer = load({});
  const std::string before = stop[5].substr(0, 1023) + " ";
  std::string text;
  for (const std::string& piece : pieces(tokenizer, {}, tokenizer.encode(before + stop[700] + " a"), stop))
    text += piece;
  EXPECT_EQ(text, before);
}

}  // namespace
}  // namespace shardwise::text
