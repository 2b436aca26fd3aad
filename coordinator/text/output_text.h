// The text of one output, as its tokens arrive.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "coordinator/text/tokenizer.h"

namespace shardwise::text {

// A request's stop strings, prepared once and shared by its outputs.
class StopStrings {
 public:
  explicit StopStrings(const std::vector<std::string>& strings);
};

// Joined, the pieces that append() and finish() return are the output's text, without special tokens and
// without the stop string. Each piece is valid UTF-8.
class OutputText {
 public:
  // The output is decoded as the continuation of `prompt`, so that a leading space survives. The tokenizer
  // must outlive this object; `stop_strings` may be null.
  OutputText(const Tokenizer& tokenizer, std::span<const int32_t> prompt,
             std::shared_ptr<const StopStrings> stop_strings);

  // Returns the text that has become certain. Must not be called once stopped().
  std::string append(int32_t token);
  // Whether a stop string has been completed.
  [[nodiscard]] bool stopped() const;
  // Returns what was held back.
  std::string finish();
};

}  // namespace shardwise::text
