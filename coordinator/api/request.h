// A request once it has been validated and tokenised.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "comm/wire/job.h"
#include "coordinator/api/lengths.h"
#include "coordinator/api/request_error.h"
#include "coordinator/coordinator.h"
#include "coordinator/text/output_text.h"

namespace shardwise::coordinator {

struct GenerateRequest {
  wire::Job job;  // Its lengths are set once a replica has been chosen.
  LengthRules length_rules;
  int32_t least_room = 0;
  bool stream = false;  // Never with beams, whose outputs are not known until the end.
  std::shared_ptr<const text::StopStrings> stop_strings;  // Null if there are none.
  std::optional<std::chrono::duration<double>> timeout;
  uint64_t bytes = 0;  // An estimate of the memory that it holds.
};

struct TokenizedPrompt {
  std::vector<int32_t> tokens;
};

using ParsedRequest = std::variant<RequestError, GenerateRequest, TokenizedPrompt>;

struct ModelDefaults;

// Immutable, and safe to use from several threads.
class RequestParser {
 public:
  // Loads the tokenizer and the generation defaults. Throws std::runtime_error, naming the cause.
  RequestParser(ServedModel model, const Limits& limits, bool load_tokenizer = true);
  ~RequestParser();

  // Takes a generate or a tokenize message whose outline is within the limits.
  [[nodiscard]] ParsedRequest parse(std::string_view message) const;

  // Null if none was loaded.
  [[nodiscard]] const text::Tokenizer* tokenizer() const { return tokenizer_ ? &*tokenizer_ : nullptr; }

 private:
  [[nodiscard]] ParsedRequest parse_or_throw(std::string_view message) const;

  ServedModel model_;
  Limits limits_;
  std::unique_ptr<const ModelDefaults> defaults_;
  std::optional<text::Tokenizer> tokenizer_;
};

}  // namespace shardwise::coordinator
