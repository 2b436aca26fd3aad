// The text of one output, as its tokens arrive.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "coordinator/text/decoding/detokenizer.h"
#include "coordinator/text/decoding/stop_strings.h"
#include "coordinator/text/tokenizer.h"

namespace shardwise::text {

// Joined, the pieces that append() and finish() return are the output's text, without special tokens and
// without the stop string. Each piece is valid UTF-8.
class OutputText {
 public:
  // The output is decoded as the continuation of `prompt`, so that a leading space survives; an
  // encoder-decoder's has no prompt. The tokenizer must outlive this object; `stop_strings` may be null.
  OutputText(const Tokenizer& tokenizer, std::span<const int32_t> prompt,
             std::shared_ptr<const StopStrings> stop_strings);

  // Returns the text that has become certain. Must not be called once stopped().
  std::string append(int32_t token);
  // Whether a stop string has been completed.
  [[nodiscard]] bool stopped() const { return stopped_; }
  // Returns what was held back.
  std::string finish();

 private:
  // Where the detokenizer writes.
  std::string& decoded() { return cleaner_ ? uncleaned_ : held_; }
  // Moves to held_ the text that the detokenizer and the cleaner have done with.
  void clean();
  // Takes from held_ what has become certain.
  std::string release();

  const Tokenizer* tokenizer_;
  Detokenizer detokenizer_;
  std::optional<SpaceCleaner> cleaner_;
  std::string uncleaned_;
  std::shared_ptr<const StopStrings> stop_strings_;
  std::string held_;
  // The search for stop strings, up to the detokenizer's provisional bytes and through them.
  StopStrings::Cursor settled_;
  StopStrings::Cursor provisional_;
  bool stopped_ = false;
};

}  // namespace shardwise::text
